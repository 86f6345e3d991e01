-- Read the workers' state. Changes nothing, but fails if Redis takes no writes, as no worker could
-- then announce itself.
-- Returns {workers, their slots, slots in use, the counters that apps declare}.

redis.call('SET', 'recalc:never-set', '', 'XX')
local workers, slots = redis.call('ZRANGEBYSCORE', WORKERS, '(' .. now, '+inf'), 0
for _, worker in ipairs(workers) do
  slots = slots + (redis.call('HGET', SLOTS, worker) or 0)
end
local busy = redis.call('ZCOUNT', LEASES, '(' .. now, '+inf')
return {#workers, slots, busy, redis.call('HGETALL', keys_of('').counters)}
