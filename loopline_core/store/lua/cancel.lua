-- /stop and /reset cancel the open runs, and the messages that were sent before them. Without the platform's
-- order, those are the ones accepted before this step.
-- args: dedup_key, session, scope, sender, owner, answers (writes by result), new_conversation?, rate?, order?
if seen_before(args.dedup_key, '') then return 'duplicate' end
local session, runs, entries, others = args.session, {}, {}, false

local function add_if_allowed(requester, works_in, list, item)
  -- A trigger cannot stop its own run, so anyone in its thread may. From a whole chat, that takes an owner.
  local is_everyones = works_in == session and requester:find('^trigger:')
  if args.owner or requester == args.sender or is_everyones then list[#list + 1] = item else others = true end
end
for _, run in ipairs(call('SMEMBERS', K.OPEN_RUNS .. session)) do
  local requester, cancelled, works_in = unpack(call('HMGET', K.RUN .. run, 'requester', 'cancelled', 'session'))
  if requester and not cancelled then add_if_allowed(requester, works_in, runs, run) end
end
for _, entry in ipairs(select(3, read_inbox(session))) do
  if not sent_before(args.order, entry.message.order) then
    add_if_allowed(entry.message.sender.id, session, entries, entry)
  end
end

-- For the messages that are still on their way. A /reset that is refused stops nothing.
if args.order and not (others and args.new_conversation) then
  local key, field = K.SESSION .. session, stop_field(not args.owner and args.sender)
  if not is_stopped_by(call('HGET', key, field), args.order) then
    call('HSET', key, field, string.format('[%d,%d]', unpack(args.order)))
  end
  if call('PTTL', key) < RETENTION then keep(key) end
  call('ZADD', K.OWNED .. args.scope, 'GT', NOW, key)
  if call('PTTL', K.OWNED .. args.scope) < RETENTION then keep(K.OWNED .. args.scope) end
end

local result = #runs + #entries > 0 and 'stopped' or 'idle'
if others and (args.new_conversation or result == 'idle') then
  result = 'not_yours'
else
  for _, run in ipairs(runs) do cancel_run(run, 'cancelled') end
  for _, entry in ipairs(entries) do
    call('HDEL', K.INBOX .. session, entry.place)
    for _, file in ipairs(entry.message.attachments or {}) do
      if file.blob_id then call('DEL', K.BLOB .. file.blob_id) end
    end
  end
  if args.new_conversation then
    call('HSET', K.SESSION .. session, 'conversation', args.new_conversation)
    keep(K.SESSION .. session)
    call('DEL', K.ALWAYS .. session, K.POSTS .. session)
  end
end
-- Cancelling is never refused, but a flood of commands that find nothing to stop is not answered.
if result == 'stopped' or not over_rate(args.rate) then apply(args.answers[result]) end
return result
