-- Put a job's schedule right after Redis has lost some of its keys, or its clock has stepped back.
-- Keys that disagree are all dropped, since the sweep refills an empty schedule from the database.
-- ARGV: job, quiet ms, max wait ms
-- Returns 1 if the schedule was dropped.

local job, k = ARGV[1], keys_of(ARGV[1])

for _, row in ipairs(redis.call('ZRANGEBYSCORE', k.due, '(' .. now + ARGV[3], '+inf')) do
  redis.call('ZADD', k.due, now + ARGV[2], row)
end

-- Work out how many rows should be leased and waiting.
local leases, leased = {}, 0
local waiting = redis.call('ZCARD', k.due) + redis.call('HLEN', k.held)
for _, piece in ipairs(redis.call('LRANGE', k.pieces, 0, -1)) do
  leased = leased + #cjson.decode(piece)
end
for _, lease in ipairs(redis.call('ZRANGE', LEASES, 0, -1)) do
  local owner, state, kind, encoded =
    unpack(redis.call('HMGET', lease_key(lease), 'job', 'state', 'kind', 'rows'))
  if owner == job then
    local rows = cjson.decode(encoded)
    leases[#leases + 1], leased = lease, leased + #rows
    if state == 'queued' and kind == 'live' then
      waiting = waiting + #not_held(k, rows)
    end
  end
end

if redis.call('SCARD', k.batches) == #leases
  and redis.call('HLEN', k.leased) == leased
  and redis.call('HLEN', k.waiting) == waiting then
  return 0
end

for _, group in ipairs({leases, redis.call('SMEMBERS', k.batches)}) do
  for _, lease in ipairs(group) do
    end_lease(lease)
  end
end
redis.call('DEL', k.waiting, k.due, k.held, k.leased, k.pieces, k.batches)
redis.call('DEL', k.cursor .. 0, k.cursor .. 1)
count(k, 'rebuilt', 1)
return 1
