-- Read the workers' state. Changes nothing.
-- Returns {workers, their slots, slots in use, the counters that apps declare}.

local workers, slots = redis.call('ZRANGEBYSCORE', WORKERS, '(' .. now, '+inf'), 0
for _, worker in ipairs(workers) do
  slots = slots + (redis.call('HGET', SLOTS, worker) or 0)
end
local busy = redis.call('ZCOUNT', LEASES, '(' .. now, '+inf')
return {#workers, slots, busy, redis.call('HGETALL', keys_of('').counters)}
