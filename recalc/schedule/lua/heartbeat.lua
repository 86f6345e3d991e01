-- Announce a worker's slots, and forget workers that fell silent.
-- ARGV: worker, its slots, ms until it counts as gone (0 as it leaves)
-- Returns the slots of all workers.

redis.call('ZADD', WORKERS, now + ARGV[3], ARGV[1])
redis.call('HSET', SLOTS, ARGV[1], ARGV[2])
redis.call('ZREMRANGEBYSCORE', WORKERS, '-inf', now)
if ARGV[3] ~= '0' then
  redis.call('ZREMRANGEBYSCORE', WORKERS, '(' .. now + ARGV[3], '+inf')
end
for _, worker in ipairs(redis.call('HKEYS', SLOTS)) do
  if not redis.call('ZSCORE', WORKERS, worker) then
    redis.call('HDEL', SLOTS, worker)
  end
end
return all_slots()
