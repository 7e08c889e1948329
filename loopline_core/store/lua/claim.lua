-- Take a session's lease and its next turn: the working run, a resumed one, or the oldest message.
-- args: session, token, known_edition, known_items
-- A worker ends a run after five takeovers with no progress. This limit is for a run that no worker can even load.
local UNREADABLE_AFTER = 7
local UNREADABLE = 'I could not go on with your request, because its record cannot be read. ' ..
  'Some of its steps may have run, so check before you ask again. Run: '

local session, key = args.session, K.SESSION .. args.session
local lease, run = unpack(call('HMGET', key, 'lease', 'run'))
if lease and lease ~= args.token then return end

run = run or call('LPOP', K.READY .. session)
if run and call('EXISTS', K.RUN .. run) == 0 then
  -- Erased, or past the retention.
  call('HDEL', key, 'run')
  return release(session)
elseif run and tonumber(call('HGET', K.RUN .. run, 'stuck') or 0) >= UNREADABLE_AFTER then
  call('HSET', K.RUN .. run, 'outcome', 'failed', 'reply', UNREADABLE .. run)
  end_run(run)
  tell(run, run, UNREADABLE .. run, 'failed')
  call('HDEL', key, 'run')
  return release(session)
elseif run and call('HGET', K.RUN .. run, 'status') == 'waiting' then
  return release(session)
elseif run then
  call('HSET', K.RUN .. run, 'status', 'working')
  call('HDEL', K.RUN .. run, 'nudged')
else
  local entry = read_inbox(session)[1]
  if not entry then return release(session) end
  call('HDEL', K.INBOX .. session, entry.place)
  run = open_run(entry.message, entry.json)
end
cancel_if_revoked(run)
call('HSET', key, 'lease', args.token, 'run', run)
call('HDEL', key, 'job')
keep(key)
call('ZADD', K.DUE, NOW + LEASE, session)

local conversation, home = unpack(call('HMGET', K.RUN .. run, 'conversation', 'home'))
-- The turn counts on finding these items there when it ends.
keep(K.TRANSCRIPT .. conversation)
local edition = conversation .. ' ' .. (call('HGET', key, 'rewritten') or '')
-- Read with the lease, which keeps the account from being linked until the turn ends.
local accounts = call('EXISTS', K.LINKS) == 1 and
  call('HGET', K.LINKS, cjson.decode(call('HGET', K.RUN .. run, 'request')).user_scope_id)
return {
  {call('HGETALL', K.RUN .. run), call('HGETALL', K.SESSION .. home), call('SMEMBERS', K.ALWAYS .. home),
    joiners(session, run), {edition, accounts or ''}},
  call('LRANGE', K.TRANSCRIPT .. conversation, edition == args.known_edition and args.known_items or 0, -1),
}
