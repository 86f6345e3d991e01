-- Give up a lease that has not started. Its rows are left to the sweep.
-- ARGV: lease

local lease = ARGV[1]
local state, job, encoded = unpack(redis.call('HMGET', lease_key(lease), 'state', 'job', 'rows'))
if state ~= 'queued' then
  return
end
if job then
  local k, rows = keys_of(job), cjson.decode(encoded)
  for _, row in ipairs(not_held(k, rows)) do
    redis.call('HDEL', k.waiting, row)
  end
  unlease(k, rows)
  redis.call('SREM', k.batches, lease)
end
end_lease(lease)
