-- Read where a lane's sweep stands. A long sweep starts over, to find rows committed behind it.
-- ARGV: job, lane, ms after which to start over
-- Returns {rows ready, cursor}.

local k, lane = keys_of(ARGV[1]), ARGV[2]
local cursor = k.cursor .. lane
local began = redis.call('HGET', cursor, 'began')
if began and math.abs(now - began) > tonumber(ARGV[3]) then
  redis.call('HDEL', cursor, 'after')
  redis.call('HSET', cursor, 'began', now)
end
return {redis.call('ZCOUNT', k.ready, lane, lane), redis.call('HGET', cursor, 'after')}
