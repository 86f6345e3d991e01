-- Book the next turn for a call. After a pause, one call goes through alone, as a probe.
-- ARGV: gate, ms between calls, longest wait in ms, ms that a probe may take, TTL ms
-- Returns the ms to wait, or -1 if that would be too long, or the cause of a pause.

local gate = current_gate(ARGV[1], ARGV[5])
local next_turn, cause, paused_until = unpack(redis.call('HMGET', gate, 'next', 'cause', 'until'))

if cause and now < tonumber(paused_until) then
  return cause
end
local turn = math.max(now, tonumber(next_turn) or 0)
if turn - now > tonumber(ARGV[3]) then
  return -1
end
if cause then
  redis.call('HSET', gate, 'until', turn + ARGV[4], 'probing', 1)
end
redis.call('HSET', gate, 'next', turn + ARGV[2])
return turn - now
