local function post_card(id, request, route)
  if route.line == cjson.null then return end
  local entry = {kind = 'card', route = route, approval_id = id, run_id = request.run_id,
    id = id .. '-' .. call('HINCRBY', K.APPROVAL .. id, 'drawn', 1)}
  post(route.session_id, route.line, cjson.encode(entry))
end

-- The routes of the copies that have not been given up on.
local function copies_of(id)
  local key, routes = K.APPROVAL .. id, {}
  for _, field in ipairs(call('HKEYS', key)) do
    local session = field:match('^card:(.*)')
    if session and call('HEXISTS', key, 'lost:' .. session) == 0 then
      routes[#routes + 1] = cjson.decode(call('HGET', key, field))
    end
  end
  return routes
end

local function redraw_cards(id)
  local json = call('HGET', K.APPROVAL .. id, 'request')
  if not json then return end
  local request = cjson.decode(json)
  post_card(id, request, request.route)
  for _, route in ipairs(copies_of(id)) do post_card(id, request, route) end
end

local function audit_approval(kind, request, facts, words)
  facts.kind, facts.approval, facts.run, facts.call = kind, request.id, request.run_id, request.call_id
  facts.tool, facts.digest, facts.requester = request.tool, request.digest, request.requester.id
  facts.scope = call('HGET', K.APPROVAL .. request.id, 'scope') or request.requester.id
  audit(facts, words)
end

-- The earliest decision stands. Returns whether this was it.
local function close_approval(id, status, decided_by)
  local key = K.APPROVAL .. id
  local current, json = unpack(call('HMGET', key, 'status', 'request'))
  call('ZREM', K.EXPIRIES, id)
  if current ~= 'waiting' then return false end
  local request = cjson.decode(json)
  local home, run = request.route.session_id, request.run_id
  -- A worker may be about to store the edit as taken, and the card must not say that nothing ran.
  if status == 'expired' and call('HEXISTS', key, 'edit') == 1 and call('HGET', K.RUN .. run, 'status') == 'working' then
    call('ZADD', K.EXPIRIES, NOW + LEASE, id)
    return false
  end
  call('HSET', key, 'status', status, 'decided_ms', NOW)
  if decided_by then call('HSET', key, 'decided_by', decided_by) end
  keep(key)
  call('SREM', K.CARDS .. home, id)
  call('ZREM', K.TIMERS, 'remind ' .. id)
  call('DEL', K.TIMER .. 'remind ' .. id)
  if status == 'always' then
    for _, demand in ipairs(request.demands or {{grant = request.always}}) do
      call('SADD', K.ALWAYS .. home, request.requester.id .. ' ' .. demand.grant)
    end
    keep(K.ALWAYS .. home)
  end
  audit_approval('approval', request, {status = status, user = decided_by and cjson.decode(decided_by).id})
  redraw_cards(id)
  deliver(run, 'approval ' .. request.call_id, status)
  return true
end

local function open_approval(json, ttl, scope, reachable)
  local request = cjson.decode(json)
  local id, key, cards = request.id, K.APPROVAL .. request.id, K.CARDS .. request.route.session_id
  local expires = NOW + tonumber(ttl)
  call('HSET', key, 'request', json, 'status', 'waiting', 'asked_ms', NOW, 'expires_ms', expires, 'scope', scope)
  keep(key)
  index(K.AUDIT, id)
  index(K.OWNED .. scope, key)
  add_word(K.RUN .. request.run_id, 'cards', id)
  add_event(request.run_id, 'approval ' .. id)
  -- The call may have had an approval before.
  call('HDEL', K.SIGNALS .. request.run_id, 'approval ' .. request.call_id)
  local rules = {}
  for _, demand in ipairs(request.demands or {}) do rules[#rules + 1] = demand.rule end
  audit_approval('ask', request, {chat = request.route.session_id, rule = rules[1] and table.concat(rules, ', '),
    untrusted = request.untrusted and 'true' or nil}, {arguments = request.arguments, reason = request.said})
  if reachable == '' then return close_approval(id, 'unreachable') end
  call('SADD', cards, id)
  keep(cards)
  schedule(K.EXPIRIES, expires, id)
  post_card(id, request, request.route)
end

local function send_card(id, route_json)
  local status, json = unpack(call('HMGET', K.APPROVAL .. id, 'status', 'request'))
  local route = cjson.decode(route_json)
  if status == 'waiting' and call('HSETNX', K.APPROVAL .. id, 'card:' .. route.session_id, route_json) == 1 then
    post_card(id, cjson.decode(json), route)
  end
end

local function lose_card(id, session)
  local key = K.APPROVAL .. id
  local status, json = unpack(call('HMGET', key, 'status', 'request'))
  if status ~= 'waiting' or call('HSETNX', key, 'lost:' .. session, 1) == 0 then return end
  local request = cjson.decode(json)
  local at_home = not request.away and call('HEXISTS', key, 'lost:' .. request.route.session_id) == 0
  if at_home or #copies_of(id) > 0 then redraw_cards(id) else close_approval(id, 'undeliverable') end
end

local function refuse_edit(id, problem)
  if call('HDEL', K.APPROVAL .. id, 'edit') == 0 then return end
  call('HSET', K.APPROVAL .. id, 'edit_problem', problem)
  call('HINCRBY', K.APPROVAL .. id, 'revision', 1)
  redraw_cards(id)
end

-- Cancel a run, its cards and its children.
local function cancel_run(run, outcome)
  local status, cards, children = unpack(call('HMGET', K.RUN .. run, 'status', 'cards', 'children'))
  if not status or status == 'done' then return end
  mark_cancelled(run, outcome)
  for id in (cards or ''):gmatch('%S+') do close_approval(id, 'withdrawn') end
  for child in (children or ''):gmatch('%S+') do cancel_run(child, outcome) end
end

-- Cancel a run whose requester has been revoked since asking.
local function cancel_if_revoked(run)
  local requester, by_owner = unpack(call('HMGET', K.RUN .. run, 'requester', 'by_owner'))
  if requester and not by_owner and call('HGET', K.ACCESS, requester) == 'revoked' then
    cancel_run(run, 'cancelled')
  end
end
