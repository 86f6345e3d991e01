-- Add swept rows that Redis does not know, as far as there is room. A sweep never moves a due time.
-- ARGV: job, lane, room, rows as JSON, their "not before" times as JSON, 1 if no page follows

local k, lane, room = keys_of(ARGV[1]), ARGV[2], tonumber(ARGV[3])
local rows, times = cjson.decode(ARGV[4]), cjson.decode(ARGV[5])
local unknown, added, passed = {}, 0, 0

if #rows > 0 then
  local waiting = redis.call('HMGET', k.waiting, unpack(rows))
  local leased = redis.call('HMGET', k.leased, unpack(rows))
  while passed < #rows and #unknown < 2 * room do
    passed = passed + 1
    if not waiting[passed] and not leased[passed] then
      unknown[#unknown + 1] = lane
      unknown[#unknown + 1] = rows[passed]
    end
  end
  if #unknown > 0 then
    added = redis.call('ZADD', k.ready, unpack(unknown))
  end
end

local cursor = k.cursor .. lane
if ARGV[6] == '1' and passed == #rows then
  redis.call('DEL', cursor)
else
  redis.call('HSET', cursor, 'after', times[passed] .. ' ' .. rows[passed])
  redis.call('HSETNX', cursor, 'began', now)
end
count(k, lane == '0' and 'swept' or 'fed', added)
