-- Wake a bot. A busy one blocks on its line's bell, a list, and an idle one hears the announcement.
local function ring(line)
  if call('EXISTS', K.BELL .. line) == 0 then
    call('RPUSH', K.BELL .. line, 1)
    call('PEXPIRE', K.BELL .. line, 60000)
    announce(K.DELIVERIES .. line)
  end
end

local function same(a, b)
  if type(a) ~= 'table' or type(b) ~= 'table' then return a == b end
  for name in pairs(b) do
    if a[name] == nil then return false end
  end
  for name, value in pairs(a) do
    if not same(value, b[name]) then return false end
  end
  return true
end

-- What a notice shows in the chat. Nothing for any other entry, or for a notice that ends a run.
local function shown_by(entry)
  if not (entry and entry:find('^{"kind":"notice"')) then return end
  local notice = cjson.decode(entry)
  notice.id, notice.run_id, notice.trace, notice.route.reply_to = nil, nil, nil, nil
  return not notice.outcome and notice or nil
end

-- Whether the last entry is this same notice, and its sending has not begun. Platforms take about one
-- message a second, so copies would only hold up whatever follows them.
local function is_repeat(session, entry)
  local notice = shown_by(entry)
  if not (notice and same(notice, shown_by(call('LINDEX', K.OUTBOX .. session, -1)))) then return false end
  local sent, unknown = unpack(call('HMGET', K.DELIVERY .. session, 'sent', 'unknown'))
  return call('LLEN', K.OUTBOX .. session) > 1 or (sent or 0) + (unknown or 0) == 0
end

-- See `Route.log`. Storing an entry there delivers it.
local function add_to_log(key, entry)
  local MAX_ENTRIES = 1000
  call('RPUSH', key, string.format('%.0f ', NOW) .. entry)
  call('LTRIM', key, -MAX_ENTRIES, -1)
  keep(key)
end

-- A session with entries is in its line's deliveries, scored by the end of its delivery lease.
local function post(session, line, entry)
  if line:find('^loopline:') then return add_to_log(line, entry) end
  if is_repeat(session, entry) then return end
  call('RPUSH', K.OUTBOX .. session, entry)
  keep(K.OUTBOX .. session)
  if call('ZADD', K.DELIVERIES .. line, 'NX', NOW, session) == 1 then
    keep(K.DELIVERIES .. line)
    ring(line)
  end
end

-- A notice from the store itself, in the chat that a run came from.
local function tell(run, id, text, outcome)
  local request = cjson.decode(call('HGET', K.RUN .. run, 'request'))
  local route = request.route
  if route.line == cjson.null or request.parent_run_id then return end
  local notice = {id = id, kind = 'notice', route = route, text = text, outcome = outcome}
  post(route.session_id, route.line, cjson.encode(notice))
end

-- The oldest entry and its progress: parts sent, and attempts at the next part with no known outcome.
local function outbox_head(session, line)
  local entry = call('LINDEX', K.OUTBOX .. session, 0)
  if not entry then
    call('DEL', K.DELIVERY .. session)
    call('ZREM', K.DELIVERIES .. line, session)
    return false
  end
  local sent, unknown = unpack(call('HMGET', K.DELIVERY .. session, 'sent', 'unknown'))
  return {session, entry, tonumber(sent or 0), tonumber(unknown or 0)}
end
