-- Read where each lane's sweep stands.
-- ARGV: job
-- Returns {rows ready, cursor} for the live lane, then for the bulk lane.

local k = keys_of(ARGV[1])
local lanes = {}
for lane = 0, 1 do
  local ready = redis.call('ZCOUNT', k.ready, lane, lane)
  lanes[lane + 1] = {ready, redis.call('HGET', k.cursor .. lane, 'after')}
end
return lanes
