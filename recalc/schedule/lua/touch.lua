-- Store rows' generations and move their due times.
-- ARGV: job, quiet ms, max wait ms, token TTL ms, capacity, then row and generation pairs
-- Returns the rows that did not fit.

local k = keys_of(ARGV[1])
local quiet, max_wait, ttl, capacity = tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4], tonumber(ARGV[5])
local overflow, coalesced = {}, 0

for i = 6, #ARGV, 2 do
  local row, generation = ARGV[i], ARGV[i + 1]
  if fits(k, row, capacity) then
    local token = redis.call('GET', k.token .. row)
    if not token or tonumber(token) < tonumber(generation) then
      redis.call('SET', k.token .. row, generation, 'PX', ttl)
    end

    local earlier = redis.call('HGET', k.waiting, row)
    local deadline = math.min(tonumber(earlier) or math.huge, now + max_wait)
    redis.call('HSET', k.waiting, row, deadline)
    if earlier then
      coalesced = coalesced + 1
    else
      redis.call('ZREM', k.ready, row)
    end

    local due = math.min(now + quiet, deadline)
    if redis.call('HEXISTS', k.leased, row) == 1 then
      redis.call('HSET', k.held, row, due)
    else
      redis.call('ZADD', k.due, due, row)
    end
  else
    overflow[#overflow + 1] = row
  end
end

count(k, 'touches', (#ARGV - 5) / 2)
count(k, 'coalesced', coalesced)
count(k, 'overflowed', #overflow)
return overflow
