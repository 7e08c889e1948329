-- Put a message in its session's inbox, or in the mailbox of the run whose question it answers. Returns the
-- verdict and the run id that its dedup key stands for.
-- args: dedup_key, run, session, scope, sender, message, depth, when_full, writes, conversation?, hold?, rate?, order?
local earlier = seen_before(args.dedup_key, args.run)
if earlier then return {earlier == args.run and 'accepted' or 'duplicate', earlier} end

local function refuse(verdict)
  -- A caller with no chat gets the verdict itself, and may try the same key again.
  if #args.when_full == 0 then
    call('DEL', K.SEEN .. args.dedup_key)
  else
    call('SET', K.SEEN .. args.dedup_key, '', 'KEEPTTL')
  end
  return {verdict, ''}
end

if args.conversation and args.conversation ~= call('HGET', K.SESSION .. args.session, 'conversation') then
  return refuse('stale')
end

-- One read for all, so that a message in a session with no question or stop costs no command for the look.
local lease, job, asked, own_stop, owners_stop = unpack(call('HMGET', K.SESSION .. args.session,
  'lease', 'job', 'questions', stop_field(args.sender), stop_field()))
if is_stopped_by(own_stop, args.order) or is_stopped_by(owners_stop, args.order) then
  -- The key is for the notice that tells the sender.
  call('DEL', K.SEEN .. args.dedup_key)
  return {'stopped', ''}
end
if over_rate(args.rate) then return refuse('too_fast') end

local questions = asked and open_questions(asked)
local question = asked and question_for(args.session, questions, cjson.decode(args.message))
if question and not args.hold then
  deliver(question.run, question.key, args.message)
  save_questions(args.session, open_questions(asked))
  call('SET', K.SEEN .. args.dedup_key, question.run, 'KEEPTTL')
  apply_each(args.writes)
  return {'answered', question.run}
end

if call('HLEN', K.INBOX .. args.session) >= args.depth then
  -- A sender is told once a minute, or again when the inbox has taken a message since.
  local places = call('HGET', K.SESSION .. args.session, 'places') or ''
  local refusal = table.concat({'inbox-full', args.session, args.sender, places}, ' ')
  if #args.when_full > 0 and not seen_before(refusal, '', 60000) then apply(args.when_full) end
  return refuse('inbox_full')
end

local session, held_until = args.session, args.hold and NOW + args.hold or 0
local place = call('HINCRBY', K.SESSION .. session, 'places', 1)
call('HSET', K.INBOX .. session, place, string.format('%d ', held_until) .. args.message)
keep(K.INBOX .. session)
if question then question.place = place end
if asked then save_questions(session, questions) end
if args.hold then
  local pending = K.PENDING .. cjson.decode(args.message).channel
  call('ZADD', pending, NOW, place .. ' ' .. session)
  call('ZADD', K.DUE, 'LT', held_until, session)
  keep(pending)
  keep(K.SESSION .. session)
elseif not (lease or job) then
  queue_turn(session)
end
call('ZADD', K.OWNED .. args.scope, NOW, K.SESSION .. session)
keep(K.OWNED .. args.scope)
apply_each(args.writes)
return {'accepted', args.run}
