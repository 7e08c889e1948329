-- Enqueue whatever is due, unleased and not in the queue. Returns whether more may be due.
-- args: limit
local RETRY_AFTER = 60000
-- A lost worker's run has waited a lease already, so its new job is checked sooner than others.
local RECHECK_TAKEOVER = math.floor(LEASE * 0.2)
local due_by, more = note_uptime(), false
local function each_due(schedule, handle)
  local due = due_in(schedule, args.limit, due_by)
  more = more or #due == args.limit
  for _, member in ipairs(due) do
    -- Every process sweeps, so one bad record would otherwise stop them all.
    if not attempt(schedule .. ' ' .. member, handle, member) then
      call('ZADD', schedule, NOW + RETRY_AFTER, member)
    end
  end
end

call('SADD', 'rq:queues', RQ_QUEUE .. K.RUN_QUEUE, RQ_QUEUE .. K.BACKGROUND_QUEUE)

each_due(K.DUE, function(session)
  local lease, job, run = unpack(call('HMGET', K.SESSION .. session, 'lease', 'job', 'run'))
  if is_queued(K.RUN_QUEUE, job) then return call('ZADD', K.DUE, NOW + RECHECK, session) end
  if lease and run and call('EXISTS', K.RUN .. run) == 1 then
    call('HINCRBY', K.RUN .. run, 'takeovers', 1)
    call('HINCRBY', K.RUN .. run, 'stuck', 1)
  end
  release(session, true)
  if call('HEXISTS', K.SESSION .. session, 'job') == 1 then call('ZADD', K.DUE, NOW + RECHECK_TAKEOVER, session) end
end)

each_due(K.EXPIRIES, function(id) close_approval(id, 'expired') end)

each_due(K.DEADLINES, function(run)
  call('ZREM', K.DEADLINES, run)
  local status, waits, children = unpack(call('HMGET', K.RUN .. run, 'status', 'waits', 'children'))
  if status ~= 'waiting' then return end
  -- Format 1 had a deadline for children alone.
  local late_children = not waits
  for _, wait in ipairs(open_waits(run)) do
    if wait.deadline_ms and wait.deadline_ms <= NOW then
      if wait.kind == 'child' then late_children = true else deliver(run, wait.key, '') end
    end
  end
  if late_children then
    for child in (children or ''):gmatch('%S+') do cancel_run(child, 'timeout') end
  elseif call('HGET', K.RUN .. run, 'status') == 'waiting' then
    keep_waiting(run)
    index(K.RUNS, run)
  end
end)

each_due(K.TIMERS, function(name)
  local key = K.TIMER .. name
  if not is_queued(K.BACKGROUND_QUEUE, call('HGET', key, 'job')) then
    call('HDEL', key, 'lease')
    call('HSET', key, 'job', enqueue(K.BACKGROUND_QUEUE, 'worker.jobs.background', {name}))
    keep(key)
  end
  call('ZADD', K.TIMERS, NOW + RECHECK, name)
end)
return more and 1 or 0
