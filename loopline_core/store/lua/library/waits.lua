-- A run waits until its mailbox has something for each of its waits.

local function resume(run)
  local status, session = unpack(call('HMGET', K.RUN .. run, 'status', 'session'))
  if status ~= 'waiting' then return end
  call('HSET', K.RUN .. run, 'status', 'ready', 'ready_ms', NOW)
  call('ZREM', K.DEADLINES, run)
  -- A paused run has kept its session.
  if call('HGET', K.SESSION .. session, 'run') ~= run then
    call('RPUSH', K.READY .. session, run)
    keep(K.READY .. session)
  end
  wake(session)
end

local function open_waits(run)
  local open = {}
  for _, wait in ipairs(cjson.decode(call('HGET', K.RUN .. run, 'waits') or '[]')) do
    if call('HEXISTS', K.SIGNALS .. run, wait.key) == 0 then open[#open + 1] = wait end
  end
  return open
end

local function resume_if_over(run)
  local status, waits, count, nudged = unpack(call('HMGET', K.RUN .. run, 'status', 'waits', 'awaiting', 'nudged'))
  if status ~= 'waiting' then return end
  -- Format 1 stored how many arrivals the run needs.
  local is_over = waits and #open_waits(run) == 0 or not waits and call('HLEN', K.SIGNALS .. run) >= tonumber(count)
  if is_over or nudged then resume(run) end
end

local function is_open(run)
  return (call('HGET', K.RUN .. run, 'status') or 'done') ~= 'done'
end

-- Returns whether the mailbox took it.
local function deliver(run, key, text)
  if not is_open(run) or call('HSETNX', K.SIGNALS .. run, key, text) == 0 then return false end
  call('PEXPIRE', K.SIGNALS .. run, math.max(call('PTTL', K.RUN .. run), RETENTION))
  resume_if_over(run)
  return true
end

local function nudge(run)
  if not is_open(run) then return end
  call('HSET', K.RUN .. run, 'nudged', 1)
  resume(run)
end

-- Keep all that a waiting run needs for a retention past its last deadline, and tell the sweeper when to look
-- again. Other runs shorten the lifetimes of the keys that they share, so it looks well within a retention.
local function keep_waiting(run)
  local next_look, last = NOW + math.floor(RETENTION / 4), NOW
  for _, wait in ipairs(open_waits(run)) do
    if wait.deadline_ms then
      last = math.max(last, wait.deadline_ms)
      next_look = math.min(next_look, wait.deadline_ms)
    end
  end
  schedule(K.DEADLINES, next_look, run)

  local request, session, home, conversation =
    unpack(call('HMGET', K.RUN .. run, 'request', 'session', 'home', 'conversation'))
  local owned = K.OWNED .. cjson.decode(request).user_scope_id
  local erasable = {K.RUN .. run, K.TRANSCRIPT .. conversation, K.SESSION .. session, K.SESSION .. home}
  for _, key in ipairs(erasable) do call('ZADD', owned, 'GT', last, key) end
  for _, key in ipairs({owned, K.SIGNALS .. run, K.OPEN_RUNS .. home, K.ASKED .. run, unpack(erasable)}) do
    call('PEXPIRE', key, last - NOW + RETENTION, 'GT')
  end
end

local function end_run(run)
  local home, parent = unpack(call('HMGET', K.RUN .. run, 'home', 'parent'))
  call('DEL', K.SIGNALS .. run)
  call('HSET', K.RUN .. run, 'status', 'done', 'ended_ms', NOW)
  call('SREM', K.OPEN_RUNS .. home, run)
  if parent then deliver(parent, 'child ' .. run, 'done') end
end

-- From here on the store refuses any checkpoint of this run that does not acknowledge the mark.
local function mark_cancelled(run, outcome)
  if call('HSETNX', K.RUN .. run, 'cancelled', outcome) == 1 then
    call('PUBLISH', K.CANCELLED, run .. ' ' .. outcome)
  end
  resume(run)
end
