-- Record how a call went. A success ends a pause only once a probe has been sent.
-- ARGV: gate, TTL ms, then for a failure: cause, pause ms, failures in a row that start a pause

local gate = current_gate(ARGV[1], ARGV[2])
if not ARGV[3] then
  if redis.call('HDEL', gate, 'probing') == 1 then
    redis.call('HDEL', gate, 'cause', 'until')
  end
  redis.call('HDEL', gate, 'failures')
  return
end

local was_probing = redis.call('HDEL', gate, 'probing') == 1
if redis.call('HINCRBY', gate, 'failures', 1) >= tonumber(ARGV[5]) or was_probing then
  redis.call('HSET', gate, 'cause', ARGV[3], 'until', now + ARGV[4])
end
