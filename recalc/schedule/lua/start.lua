-- Take over a batch's lease, drop its superseded rows, and reset the others' max wait.
-- ARGV: job, lease, lease ms, the most ms that the caller will wait for the batch to fall due
-- Returns {kind, rows to run as JSON, number dropped}, or the microseconds to wait first, or
-- nothing if the lease is not to be had.

local k, lease = keys_of(ARGV[1]), ARGV[2]
local starts_at = redis.call('HGET', lease_key(lease), 'starts_at') or 0
local early = math.min((starts_at - now) * 1000 - time[2] % 1000, ARGV[4] * 1000)
if early > 0 then
  return early
end
if not take_over(lease, tonumber(ARGV[3])) then
  return false
end

local batch = redis.call('HMGET', lease_key(lease), 'kind', 'rows', 'generations')
local rows, carried = cjson.decode(batch[2]), cjson.decode(batch[3])
local touched_again = redis.call('HMGET', k.held, unpack(rows))
local run, dropped = {}, {}

for i, row in ipairs(rows) do
  -- With no token the database decides, so the row runs.
  local superseded = touched_again[i]
    and (tonumber(redis.call('GET', k.token .. row)) or 0) > (tonumber(carried[i]) or 0)
    and now < (tonumber(redis.call('HGET', k.waiting, row)) or 0)
  local fate = superseded and dropped or run
  fate[#fate + 1] = row
end

unlease(k, dropped)
local remaining = '[]'
if #run > 0 then
  -- Every touch so far followed its commit, so the coming snapshot covers it.
  redis.call('HDEL', k.waiting, unpack(run))
  redis.call('HDEL', k.held, unpack(run))
  remaining = cjson.encode(run)
end
redis.call('HSET', lease_key(lease), 'rows', remaining)
return {batch[1], remaining, #dropped}
