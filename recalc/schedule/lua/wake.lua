-- Make a chore due now.
-- ARGV: chore

redis.call('HSET', CHORES_DUE, ARGV[1], 0)
