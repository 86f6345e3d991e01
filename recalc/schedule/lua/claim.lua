-- Lease the next batch, if one is due within the head start and a worker slot is free.
-- ARGV: job, new lease, lease ms, all slots, this job's slots, batch size, linger ms,
--       the number of ready rows at which to refill, sweep chore, head start ms
-- Returns {size, kind, first rows}, or {0, ms until a live batch may be claimed}: 0 if it lacks
-- only a slot, -1 if no live row waits.

local job, lease, lease_ms = ARGV[1], ARGV[2], tonumber(ARGV[3])
local slots, job_slots = tonumber(ARGV[4]), tonumber(ARGV[5])
local batch_size, linger = tonumber(ARGV[6]), tonumber(ARGV[7])
local refill_at, sweep_chore, head_start = tonumber(ARGV[8]), ARGV[9], tonumber(ARGV[10])
local k = keys_of(job)
local SWEPT_SHARE = 4
local WORTH_LINGERING = 5

local function due_time(rank)
  return tonumber(redis.call('ZRANGE', k.due, rank, rank, 'WITHSCORES')[2])
end

-- The first row waits only for others that are known to fall due right after it.
local leaves_at = due_time(0)
if leaves_at then
  local company = math.min(batch_size, redis.call('ZCOUNT', k.due, '-inf', leaves_at + linger))
  if company >= WORTH_LINGERING then
    leaves_at = due_time(company - 1)
  end
end

local live = leaves_at and leaves_at <= now + head_start
local crashed = redis.call('EXISTS', k.pieces) == 1 and background_has_room(slots)
local ready_count = redis.call('ZCARD', k.ready)
local swept = ready_count > 0 and background_has_room(slots)

if not (live or crashed or swept) then
  return {0, leaves_at and leaves_at - head_start - now or -1}
end
if redis.call('ZCARD', LEASES) >= slots or redis.call('SCARD', k.batches) >= job_slots then
  if live and leaves_at > now then
    return {0, leaves_at - now}
  elseif live then
    redis.call('SET', LIVE_WAITS, 1, 'PX', LIVE_WAITS_MS)
    redis.call('SET', k.stalled, 1, 'PX', lease_ms)
  end
  return {0, 0}
end

if swept and live then
  swept = redis.call('INCR', k.turn) % SWEPT_SHARE == 0
end

local rows, kind
local starts_at = now
if crashed then
  rows, kind = cjson.decode(redis.call('LPOP', k.pieces)), 'suspect'
elseif swept then
  rows, kind = redis.call('ZRANGE', k.ready, 0, batch_size - 1), 'swept'
  redis.call('ZREMRANGEBYRANK', k.ready, 0, #rows - 1)
  local unfinished = redis.call('EXISTS', k.cursor .. 0, k.cursor .. 1) > 0
  if unfinished and ready_count - #rows <= refill_at then
    redis.call('HSET', CHORES_DUE, sweep_chore, 0)
  end
else
  starts_at = math.max(now, leaves_at)
  rows, kind = redis.call('ZRANGEBYSCORE', k.due, '-inf', starts_at, 'LIMIT', 0, batch_size), 'live'
  redis.call('ZREMRANGEBYRANK', k.due, 0, #rows - 1)
  count(k, 'batches_held', redis.call('DEL', k.stalled))
end

count(k, 'batches_full', #rows == batch_size and 1 or 0)
local marks = {}
for i, row in ipairs(rows) do
  marks[2 * i - 1], marks[2 * i] = row, '1'
end
redis.call('HSET', k.leased, unpack(marks))
redis.call('SADD', k.batches, lease)
-- A swept row has no token: a touch would have made it live.
local generations = kind == 'swept' and {} or redis.call('MGET', unpack(tokens_of(k, rows)))
begin_lease(lease, lease_ms, kind ~= 'live', 'job', job, 'kind', kind, 'starts_at', starts_at,
  'rows', cjson.encode(rows), 'generations', cjson.encode(generations))
return {#rows, kind, first_rows(rows)}
