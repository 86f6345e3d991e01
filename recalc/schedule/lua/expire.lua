-- Recover expired leases. A batch that died running is split. One that never started keeps its
-- lease and is sent again, so whichever message arrives first runs it.
-- ARGV: lease ms
-- Returns {lease, job, size, kind, first rows} for each batch to send again.

local PIECES = 25
local unstarted = {}

for _, lease in ipairs(redis.call('SMEMBERS', BACKGROUND)) do
  if not redis.call('ZSCORE', LEASES, lease) then
    end_lease(lease)
  end
end
for _, lease in ipairs(redis.call('ZRANGEBYSCORE', LEASES, '(' .. now + ARGV[1], '+inf')) do
  local latest = now + (redis.call('HGET', lease_key(lease), 'ms') or ARGV[1])
  if tonumber(redis.call('ZSCORE', LEASES, lease)) > latest then
    redis.call('ZADD', LEASES, latest, lease)
  end
end

for _, lease in ipairs(redis.call('ZRANGEBYSCORE', LEASES, '-inf', now, 'LIMIT', 0, 20)) do
  local state, job, kind, encoded =
    unpack(redis.call('HMGET', lease_key(lease), 'state', 'job', 'kind', 'rows'))
  if not job then
    end_lease(lease)
  elseif state == 'queued' then
    redis.call('ZADD', LEASES, now + ARGV[1], lease)
    count(keys_of(job), 'resent', 1)
    local rows = cjson.decode(encoded)
    unstarted[#unstarted + 1] = {lease, job, #rows, kind, first_rows(rows)}
  else
    local k, rows = keys_of(job), cjson.decode(encoded)
    local size = math.max(1, math.ceil(#rows / PIECES))
    for first = 1, #rows, size do
      local piece = {unpack(rows, first, math.min(first + size - 1, #rows))}
      redis.call('RPUSH', k.pieces, cjson.encode(piece))
    end
    count(k, 'crashed', 1)
    redis.call('SREM', k.batches, lease)
    end_lease(lease)
  end
end
return unstarted
