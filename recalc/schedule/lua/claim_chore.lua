-- Lease a step of the first chore that is due and may have a slot.
-- ARGV: new lease, lease ms, all slots, then name, interval ms, parallel and urgent for each chore
-- Returns the chore's name, or 0 if one lacks only a slot, or -1 if none is due.

local lease, lease_ms, slots = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])

local function free_step(chore, parallel)
  for number = 1, parallel do
    local step = chore .. '#' .. number
    local holder = redis.call('HGET', CHORE_STEPS, step)
    if not holder or not redis.call('ZSCORE', LEASES, holder) then
      return step
    end
  end
end

local result = -1
for i = 4, #ARGV, 4 do
  local chore, urgent = ARGV[i], ARGV[i + 3] == '1'
  local due = tonumber(redis.call('HGET', CHORES_DUE, chore)) or 0
  if due <= now or due > now + ARGV[i + 1] then
    result = 0
    local step = free_step(chore, tonumber(ARGV[i + 2]))
    if step and redis.call('ZCARD', LEASES) < slots and (urgent or background_has_room(slots)) then
      redis.call('HSET', CHORE_STEPS, step, lease)
      -- A step that reported more work is followed by two, so a busy chore runs all its parallel steps.
      local busy = due < 0 and tonumber(ARGV[i + 2]) > 1
      redis.call('HSET', CHORES_DUE, chore, busy and 0 or now + ARGV[i + 1])
      begin_lease(lease, lease_ms, not urgent, 'chore', chore)
      return chore
    end
  end
end
return result
