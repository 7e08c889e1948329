-- Put a message in its session's inbox. Returns the verdict and the run id that its dedup key stands for.
-- args: dedup_key, run, session, message, depth, when_full, writes, conversation?, hold?, rate?
local earlier = seen_before(args.dedup_key, args.run)
if earlier then return {earlier == args.run and 'accepted' or 'duplicate', earlier} end

local function refuse(verdict)
  -- With no chat to tell, the caller is told, and may try the same key again.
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
if over_rate(args.rate) then return refuse('too_fast') end
if call('HLEN', K.INBOX .. args.session) >= args.depth then
  apply(args.when_full)
  return refuse('inbox_full')
end

local session, held_until = args.session, args.hold and NOW + args.hold or 0
local place = call('HINCRBY', K.SESSION .. session, 'places', 1)
call('HSET', K.INBOX .. session, place, string.format('%d ', held_until) .. args.message)
keep(K.INBOX .. session)
if args.hold then
  local pending = K.PENDING .. cjson.decode(args.message).channel
  call('ZADD', pending, NOW, place .. ' ' .. session)
  call('ZADD', K.DUE, 'LT', held_until, session)
  keep(pending)
  keep(K.SESSION .. session)
else
  wake(session)
end
apply(args.writes)
return {'accepted', args.run}
