-- Add swept rows that Redis does not know. A sweep never moves a due time.
-- ARGV: job, lane, rows as JSON, cursor ('' at the end of the table), cursor TTL ms
-- Returns how many were added.

local k, lane, rows = keys_of(ARGV[1]), ARGV[2], cjson.decode(ARGV[3])
local added = 0

if #rows > 0 then
  local waiting = redis.call('HMGET', k.waiting, unpack(rows))
  local leased = redis.call('HMGET', k.leased, unpack(rows))
  local unknown = {}
  for i, row in ipairs(rows) do
    if not waiting[i] and not leased[i] then
      unknown[#unknown + 1] = lane
      unknown[#unknown + 1] = row
    end
  end
  if #unknown > 0 then
    added = redis.call('ZADD', k.ready, unpack(unknown))
  end
end

-- The cursor expires, so that a row committed behind it is found even if the sweep never ends.
local cursor = k.cursor .. lane
if ARGV[4] == '' then
  redis.call('DEL', cursor)
elseif redis.call('HSET', cursor, 'after', ARGV[4]) == 1 then
  redis.call('PEXPIRE', cursor, ARGV[5])
end
count(k, lane == '0' and 'swept' or 'fed', added)
return added
