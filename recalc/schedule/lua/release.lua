-- End a run: free its rows and its slot, wake those who wait, and add up its figures.
-- ARGV: job, lease ('' for a run that had none), rows as JSON, increments as JSON,
--       summary for the ring ('' for none)

local k, lease = keys_of(ARGV[1]), ARGV[2]
local RING_SIZE = 100

-- After an expiry the rows belong to other batches.
local rows = redis.call('HGET', lease_key(lease), 'rows')
if rows then
  unlease(k, cjson.decode(rows))
  redis.call('SREM', k.batches, lease)
  end_lease(lease)
end

if ARGV[3] ~= '[]' then
  redis.call('PUBLISH', k.settled, ARGV[3])
end
for name, amount in pairs(cjson.decode(ARGV[4])) do
  count(k, name, amount)
end
if ARGV[5] ~= '' then
  push_to_ring(k, k.recent, ARGV[5], RING_SIZE)
end
