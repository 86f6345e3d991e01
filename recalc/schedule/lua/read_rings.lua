-- Read a job's diagnostics, newest first. Changes nothing.
-- ARGV: job, how many batches
-- Returns {the time, chart points, batches}.

local k = keys_of(ARGV[1])
return {now, redis.call('LRANGE', k.points, 0, -1), redis.call('LRANGE', k.recent, 0, ARGV[2] - 1)}
