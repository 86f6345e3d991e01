-- Add a point to a job's charts, unless the last one is recent.
-- ARGV: job, least ms between points, size of the ring

local k = keys_of(ARGV[1])
local age = now - string.match(redis.call('LINDEX', k.points, 0) or '0', '%d+')
if age < 0 then
  redis.call('DEL', k.points)
elseif age < tonumber(ARGV[2]) then
  return
end

local flat, counts, delays = redis.call('HGETALL', k.counters), {}, 0
for i = 1, #flat, 2 do
  counts[flat[i]] = flat[i + 1]
  if string.match(flat[i], '^delay:%d') then
    delays = delays + flat[i + 1]
  end
end
local backlog = redis.call('HLEN', k.waiting) + redis.call('ZCARD', k.ready)
local point = string.format('%d %s %s %d %d %s',
  now, counts.touches or 0, counts.computed or 0, backlog, delays, counts['delay:sum'] or 0)
push_to_ring(k, k.points, point, tonumber(ARGV[3]))
