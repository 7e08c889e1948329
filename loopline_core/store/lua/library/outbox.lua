-- Bots block on a line's bell, so that they hear of new entries at once.
local function ring(line)
  if call('EXISTS', K.BELL .. line) == 0 then
    call('RPUSH', K.BELL .. line, 1)
    call('PEXPIRE', K.BELL .. line, 60000)
  end
end

-- A session with entries is in its line's deliveries, scored by the end of its delivery lease.
local function post(session, line, entry)
  call('RPUSH', K.OUTBOX .. session, entry)
  keep(K.OUTBOX .. session)
  if call('ZADD', K.DELIVERIES .. line, 'NX', NOW, session) == 1 then
    keep(K.DELIVERIES .. line)
    ring(line)
  end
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
