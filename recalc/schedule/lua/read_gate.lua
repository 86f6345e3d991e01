-- Read why a gate is paused, or '' if it is not. Changes nothing.
-- ARGV: gate

return redis.call('HGET', gate_key(ARGV[1]), 'cause') or ''
