-- Announce a worker's slots, and forget workers that fell silent.
-- ARGV: worker, its slots, ms until it counts as gone
-- Returns the slots of all workers.

redis.call('ZADD', WORKERS, now + ARGV[3], ARGV[1])
redis.call('HSET', SLOTS, ARGV[1], ARGV[2])
for _, worker in ipairs(redis.call('ZRANGEBYSCORE', WORKERS, '-inf', now)) do
  redis.call('ZREM', WORKERS, worker)
  redis.call('HDEL', SLOTS, worker)
end
return all_slots()
