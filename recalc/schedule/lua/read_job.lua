-- Read one job's state. Changes nothing.
-- ARGV: job
-- Returns {rows waiting, swept rows ready, batches in the broker, batches running, counters}.

local k = keys_of(ARGV[1])
local batches = {queued = 0, running = 0}
for _, lease in ipairs(redis.call('SMEMBERS', k.batches)) do
  local state = redis.call('HGET', lease_key(lease), 'state')
  if state then
    batches[state] = batches[state] + 1
  end
end
return {
  redis.call('HLEN', k.waiting),
  redis.call('ZCARD', k.ready),
  batches.queued,
  batches.running,
  redis.call('HGETALL', k.counters),
}
