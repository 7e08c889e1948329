-- A session with work is in the due set, and is either leased or has a job queued. Its score is when
-- the sweeper should next look: the end of the lease, or a little after the job was queued.

local function queue_turn(session, at_front)
  local key = K.SESSION .. session
  call('HSET', key, 'job', enqueue(K.RUN_QUEUE, 'worker.jobs.advance', {session}, at_front))
  keep(key)
  call('ZADD', K.DUE, NOW + RECHECK, session)
end

local function wake(session, at_front)
  local lease, job = unpack(call('HMGET', K.SESSION .. session, 'lease', 'job'))
  if not (lease or job) then queue_turn(session, at_front) end
end

-- Whether the platform says that `a` was sent before `b`. Each is a message's `order`, which it may lack.
local function sent_before(a, b)
  return a and b and (a[1] < b[1] or a[1] == b[1] and a[2] < b[2])
end

-- In order of arrival, except that a message goes ahead of those that overtook it on the way.
local function in_order(entries)
  table.sort(entries, function(a, b) return tonumber(a.place) < tonumber(b.place) end)
  local ordered = {}
  for _, entry in ipairs(entries) do
    local at = 1
    while ordered[at] and not sent_before(entry.message.order, ordered[at].message.order) do at = at + 1 end
    table.insert(ordered, at, entry)
  end
  return ordered
end

-- An inbox maps a place to "<held until> <message>". Returns, in order, the entries whose senders have
-- nothing held for a download, and when the next hold ends.
local function read_inbox(session)
  local flat, all, held, next_release = call('HGETALL', K.INBOX .. session), {}, {}, nil
  for i = 1, #flat, 2 do
    local space = flat[i + 1]:find(' ', 1, true)
    local held_until, json = tonumber(flat[i + 1]:sub(1, space - 1)), flat[i + 1]:sub(space + 1)
    local entry = {place = flat[i], json = json, message = cjson.decode(json)}
    all[#all + 1] = entry
    if held_until > NOW then
      held[entry.message.sender.id] = true
      next_release = math.min(next_release or held_until, held_until)
    end
  end
  all = in_order(all)
  local ready = {}
  for _, entry in ipairs(all) do
    if not held[entry.message.sender.id] then ready[#ready + 1] = entry end
  end
  return ready, next_release, all
end

-- Release the lease, and queue a job if work is left. One step, so no message can land between the two.
local function release(session, at_front)
  local key = K.SESSION .. session
  call('HDEL', key, 'lease', 'job')
  local ready, next_release = read_inbox(session)
  local run = call('HGET', key, 'run')
  if run and call('HGET', K.RUN .. run, 'status') == 'waiting' then
    call('ZREM', K.DUE, session)
  elseif #ready > 0 or run or call('EXISTS', K.READY .. session) == 1 then
    wake(session, at_front)
  elseif next_release then
    call('ZADD', K.DUE, next_release, session)
  else
    call('ZREM', K.DUE, session)
  end
end

-- The messages that a run should take in next, as place, message, place, message... Its own request has
-- the place 'request', and the requester's later ones may join it.
local function joiners(session, run)
  local requester, alone, cancelled, admitted =
    unpack(call('HMGET', K.RUN .. run, 'requester', 'alone', 'cancelled', 'admitted'))
  local found = admitted and {} or {'request', ''}
  if alone or cancelled or call('EXISTS', K.INBOX .. session) == 0 then return found end
  for _, entry in ipairs((read_inbox(session))) do
    if entry.message.sender.id == requester then
      if entry.message.joins == false then break end
      found[#found + 1] = entry.place
      found[#found + 1] = entry.json
    end
  end
  return found
end

local function add_word(key, field, word)
  call('HSET', key, field, (call('HGET', key, field) or '') .. ' ' .. word)
end

-- Make a message the session's working run. `home` is the session that people see.
local function open_run(message, json)
  local run, session, home = message.run_id, message.session_id, message.route.session_id
  local key, owned = K.RUN .. run, K.OWNED .. message.user_scope_id
  local conversation = call('HGET', K.SESSION .. session, 'conversation') or session .. '#' .. run
  call('HSET', K.SESSION .. session, 'run', run, 'conversation', conversation)
  call('HSET', key, 'request', json, 'session', session, 'home', home, 'conversation', conversation,
    'requester', message.sender.id, 'status', 'working', 'opened_ms', NOW, 'events', 0)
  if message.sender.owner then call('HSET', key, 'by_owner', 1) end
  if message.joins == false then call('HSET', key, 'alone', 1) end
  if message.parent_run_id then call('HSET', key, 'parent', message.parent_run_id) end
  keep(key)
  call('SADD', K.OPEN_RUNS .. home, run)
  keep(K.OPEN_RUNS .. home)
  index(K.RUNS, run)
  call('ZADD', owned, NOW, K.SESSION .. session, NOW, K.SESSION .. home, NOW, K.TRANSCRIPT .. conversation)
  index(owned, key)
  return run
end
