-- Extend a lease that still stands.
-- ARGV: lease, lease ms

redis.call('ZADD', LEASES, 'XX', now + ARGV[2], ARGV[1])
