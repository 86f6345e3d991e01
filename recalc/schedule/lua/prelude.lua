-- Put before every script: the clock, the names of all keys, and shared steps.
-- Row keys and generations stay strings, because Lua would round long numbers.
-- Any key may be lost and the clock may step back: `rebuild.lua` repairs keys that disagree, and no
-- stored time is trusted to lie further ahead than it could have been set.

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local WORKERS = 'recalc:workers'            -- zset: worker -> when its heartbeat runs out
local SLOTS = 'recalc:slots'                -- hash: worker -> size of its pool
local LEASES = 'recalc:leases'              -- zset: lease -> expiry; each takes one slot
local BACKGROUND = 'recalc:background'      -- set: the leases that are not live edits
local LIVE_WAITS = 'recalc:live-waits'      -- flag: live edits lately found no free slot
local CHORES_DUE = 'recalc:chores:due'      -- hash: chore -> when it is next due; -1: more work
local CHORE_STEPS = 'recalc:chores:steps'   -- hash: "chore#n" -> its latest lease

-- hash: state (queued or running), ms (its term), and either chore, or job, kind, starts_at, rows
-- and generations
local function lease_key(lease)
  return 'recalc:lease:' .. lease
end

-- hash with a TTL: seen (last), next (turn), failures (in a row); in a pause, cause, until, probing
local function gate_key(gate)
  return 'recalc:gate:' .. gate
end

-- The gate's key, with its times moved back as far as the clock has stepped back.
local function current_gate(name, ttl)
  local gate = gate_key(name)
  local step = now - (redis.call('HGET', gate, 'seen') or now)
  if step < 0 then
    redis.call('HINCRBY', gate, 'next', step)
    redis.call('HINCRBY', gate, 'until', step)
  end
  redis.call('HSET', gate, 'seen', now)
  redis.call('PEXPIRE', gate, ttl)
  return gate
end

local function keys_of(job)
  local prefix = 'recalc:job:' .. job .. ':'
  return {
    token = prefix .. 'token:',        -- + row key; string with a TTL: the latest generation
    waiting = prefix .. 'waiting',     -- hash: row -> max-wait deadline, until a run starts
    due = prefix .. 'due',             -- zset: waiting row in no batch -> due time
    held = prefix .. 'held',           -- hash: waiting row in a batch -> due time
    leased = prefix .. 'leased',       -- hash: the rows that are in a batch
    ready = prefix .. 'ready',         -- zset: swept row -> lane
    pieces = prefix .. 'pieces',       -- list: the parts of crashed batches; rows stay leased
    batches = prefix .. 'batches',     -- set: this job's leases
    stalled = prefix .. 'stalled',     -- flag: the next live batch has had to wait for a slot
    turn = prefix .. 'turn',           -- counts claims, to give swept rows their share
    cursor = prefix .. 'cursor:',      -- + lane; hash: where an unfinished sweep stopped
    counters = prefix .. 'counters',   -- hash: see `engine/report.py`; job '' has the apps' counters
    recent = prefix .. 'recent',       -- list: a ring of the latest batches
    points = prefix .. 'points',       -- list: a ring of chart points
    settled = prefix .. 'settled',     -- channel: the rows that a run has finished with
  }
end

local function count(k, name, amount)
  if amount > 0 then
    redis.call('HINCRBY', k.counters, name, amount)
  end
end

local function push_to_ring(k, ring, entry, size)
  count(k, 'diagnostics_dropped', redis.call('LPUSH', ring, entry) - size)
  redis.call('LTRIM', ring, 0, size - 1)
end

local function tokens_of(k, rows)
  local names = {}
  for i, row in ipairs(rows) do
    names[i] = k.token .. row
  end
  return names
end

local function all_slots()
  local total = 0
  for _, slots in ipairs(redis.call('HVALS', SLOTS)) do
    total = total + slots
  end
  return total
end

local LIVE_WAITS_MS = 250

local function background_has_room(slots)
  local left = redis.call('PTTL', LIVE_WAITS)
  local limit = left ~= -2 and left <= LIVE_WAITS_MS and 1 or math.max(1, slots - 1)
  return redis.call('SCARD', BACKGROUND) < limit
end

local function begin_lease(lease, lease_ms, background, ...)
  redis.call('HSET', lease_key(lease), 'state', 'queued', 'ms', lease_ms, ...)
  redis.call('ZADD', LEASES, now + lease_ms, lease)
  if background then
    redis.call('SADD', BACKGROUND, lease)
  end
end

-- False for a duplicate message, or one whose lease is gone.
local function take_over(lease, lease_ms)
  if redis.call('HGET', lease_key(lease), 'state') ~= 'queued' then
    return false
  end
  redis.call('HSET', lease_key(lease), 'state', 'running', 'ms', lease_ms)
  redis.call('ZADD', LEASES, now + lease_ms, lease)
  return true
end

local function end_lease(lease)
  redis.call('DEL', lease_key(lease))
  redis.call('ZREM', LEASES, lease)
  redis.call('SREM', BACKGROUND, lease)
end

-- The rows of a batch that have not been touched since it was claimed.
local function not_held(k, rows)
  local found = {}
  for i, due in ipairs(redis.call('HMGET', k.held, unpack(rows))) do
    if not due then
      found[#found + 1] = rows[i]
    end
  end
  return found
end

-- Take rows out of their batch. One that was touched meanwhile falls due at its own time.
local function unlease(k, rows)
  if #rows == 0 then
    return
  end
  redis.call('HDEL', k.leased, unpack(rows))
  local finished = {}
  for i, due in ipairs(redis.call('HMGET', k.held, unpack(rows))) do
    if due then
      redis.call('HDEL', k.held, rows[i])
      redis.call('ZADD', k.due, due, rows[i])
    else
      finished[#finished + 1] = rows[i]
    end
  end
  if #finished > 0 then
    redis.call('DEL', unpack(tokens_of(k, finished)))
  end
end

-- A row that Redis already knows always fits.
local function fits(k, row, capacity)
  return redis.call('HLEN', k.waiting) < capacity
    or redis.call('HEXISTS', k.waiting, row) == 1
    or redis.call('HEXISTS', k.leased, row) == 1
end

-- Enough of a batch's keys to know it by.
local function first_rows(rows)
  return table.concat(rows, ', ', 1, math.min(#rows, 10)) .. (#rows > 10 and ', ...' or '')
end
