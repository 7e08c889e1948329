-- Operations that a write may name in place of a Redis command.
local operations = {
  post = post, add_to_log = add_to_log, keep = keep, index = index, add_step = add_step,
  open_approval = open_approval, close_approval = close_approval, cancel_run = cancel_run,
  send_card = send_card, redraw_cards = redraw_cards, lose_card = lose_card,
  refuse_edit = refuse_edit, deliver = deliver, nudge = nudge, expect_answer = expect_answer,
}

function operations.audit(facts, words) audit(cjson.decode(facts), cjson.decode(words)) end

function operations.drop_older(key, age) call('ZREMRANGEBYSCORE', key, '-inf', NOW - age) end

function operations.set_to_now(key, field) call('HSET', key, field, NOW) end

-- Append the attached items to a list. With `start`, they replace its items from that index on.
function operations.push_attached(key, start)
  if start == '0' then call('DEL', key) elseif start then call('LTRIM', key, 0, start - 1) end
  for _, item in ipairs(attached) do call('RPUSH', key, item) end
end

-- Redis reserves 4 kB as a stream gets its first entry, and most scopes never fill that. A copy reserves nothing.
function operations.fit_stream(key)
  if call('XLEN', key) ~= 1 then return end
  call('COPY', key, key .. ' copy', 'REPLACE')
  call('RENAME', key .. ' copy', key)
end

-- Put first, this fails the writes if a hash's field has changed since it was read.
function operations.expect_field(key, field, value)
  if call('HGET', key, field) ~= value then error('stale: it changed since it was read') end
end

-- Drop a revoked user's votes, and cancel their waiting runs. A working run is cancelled at its next checkpoint.
function operations.withdraw_cards_of(user)
  for _, run in ipairs(call('ZRANGE', K.DEADLINES, 0, -1)) do
    if call('HGET', K.RUN .. run, 'requester') == user then cancel_if_revoked(run) end
  end
  for _, id in ipairs(call('ZRANGE', K.EXPIRIES, 0, -1)) do
    local json = call('HGET', K.APPROVAL .. id, 'request')
    local request = json and json:find(user, 1, true) and cjson.decode(json)
    if request and request.requester.id == user then cancel_run(request.run_id, 'cancelled') end
    if call('HGET', K.APPROVAL .. id, 'status') == 'waiting' and call('HDEL', K.APPROVAL .. id, 'vote:' .. user) == 1 then
      call('HINCRBY', K.APPROVAL .. id, 'revision', 1)
      redraw_cards(id)
    end
  end
end

-- Start a run in a new session of its own. It is opened at once, so that /stop can find it.
function operations.open_run(json)
  local message = cjson.decode(json)
  open_run(message, json)
  if message.parent_run_id then
    add_word(K.RUN .. message.parent_run_id, 'children', message.run_id)
    add_event(message.parent_run_id, 'child ' .. message.run_id)
  end
  wake(message.session_id)
end

-- Queue a message behind whatever its session is doing.
function operations.queue_message(json)
  local message = cjson.decode(json)
  local session = message.session_id
  call('HSET', K.INBOX .. session, call('HINCRBY', K.SESSION .. session, 'places', 1), '0 ' .. json)
  keep(K.INBOX .. session)
  wake(session)
  index(K.OWNED .. message.user_scope_id, K.SESSION .. session)
end

-- Remember a post from outside the session's conversation. The next run adds it to the transcript.
function operations.keep_post(session, scope, entry)
  local MAX_POSTS, key = 20, K.POSTS .. session
  call('RPUSH', key, entry)
  call('LTRIM', key, -MAX_POSTS, -1)
  keep(key)
  -- The session may have had no run of its own, and erasure looks for its cards and undelivered replies.
  call('ZADD', K.OWNED .. scope, NOW, K.SESSION .. session)
  index(K.OWNED .. scope, key)
end

-- Do not postpone an overdue timer: frequent updates could stop it from ever firing.
function operations.set_timer(name, at)
  local lease, job, again = unpack(call('HMGET', K.TIMER .. name, 'lease', 'job', 'again'))
  local firing = lease or job
  local current = firing and again or not firing and call('ZSCORE', K.TIMERS, name)
  if current and tonumber(current) <= NOW then return end
  if firing then call('HSET', K.TIMER .. name, 'again', at) else schedule(K.TIMERS, at, name) end
end

-- This also ends a running handler's lease, so that its writes are dropped.
function operations.clear_timer(name)
  call('DEL', K.TIMER .. name)
  call('ZREM', K.TIMERS, name)
end

local function apply_one(write)
  local operation = operations[write[1]]
  if operation then operation(unpack(write, 2)) else call(unpack(write)) end
end

-- Stops at a write that fails, so that no confirmation follows it. The caller gets the error.
local function apply(writes)
  for _, write in ipairs(writes or {}) do apply_one(write) end
end

-- For a step that must be finished whatever fails. Returns whether every write succeeded.
local function apply_each(writes)
  local before = #failures
  for _, write in ipairs(writes or {}) do
    -- A command's first argument is its key. An operation's may hold someone's words.
    if not attempt(write[1], apply_one, write) and not operations[write[1]] then
      failures[#failures][1] = write[1] .. ' ' .. (write[2] or '')
    end
  end
  return #failures == before
end
