-- Record a run's state and everything that goes with it. Returns {'ok', joiners}, {'ended', its record
-- if that is worth packing}, {'cancelled', outcome} or {'lost'}.
-- Attached: the items for the transcript, and then a value for each name in `fields`.
-- args: session, run, token, sequence, fields, writes, progress, stopping, next
local MIN_PACKED_BYTES, MAX_PACKED_FIELDS = 1200, 2000

-- For `store/growth.py`. A server that refuses INFO to scripts just gets no forecast.
local function note_growth()
  local HOUR, MAX_SAMPLES = 3600000, 200
  if NOW - (call('LINDEX', K.GROWTH, -1) or '0'):match('^%d+') < HOUR then return end
  local used = tostring(redis.pcall('INFO', 'memory')):match('used_memory_dataset:(%d+)')
  if not used then return end
  call('RPUSH', K.GROWTH, string.format('%.0f %s %d', NOW, used, call('ZCARD', K.RUNS)))
  call('LTRIM', K.GROWTH, -MAX_SAMPLES, -1)
  keep(K.GROWTH)
end

local session, run, key = args.session, args.run, K.RUN .. args.run
local stamp = args.token .. ' ' .. args.sequence
cancel_if_revoked(run)
local written, cancelled, conversation, home, cards, stuck =
  unpack(call('HMGET', key, 'written', 'cancelled', 'conversation', 'home', 'cards', 'stuck'))
local held = conversation and call('HGET', K.SESSION .. session, 'lease') == args.token

-- 'ok' lets a working run start its calls, so even a replay must still hold the lease.
if was_written(written, args.token, args.sequence) and (held or args.next ~= 'work') then
  return {'ok', joiners(session, run)}
end
if not held then return {'lost'} end
if cancelled and not args.stopping then return {'cancelled', cancelled} end

local fields = {}
for at = #args.fields, 1, -1 do fields[2 * at - 1], fields[2 * at] = args.fields[at], table.remove(attached) end
call('HSET', key, 'written', stamp, unpack(fields, 1, 2 * #args.fields))
if stuck and args.progress then call('HDEL', key, 'stuck') end
if args.next == 'end' then
  end_run(run)
  attempt('note_growth', note_growth)
  for id in (cards or ''):gmatch('%S+') do close_approval(id, 'withdrawn') end
end
-- Warn the user: a tool may have reported a change whose write failed. A run's last writes are just counts.
if not apply_each(args.writes) and args.next ~= 'end' and call('HSETNX', key, 'write_failed', 1) == 1 then
  tell(run, run .. '-unstored', 'Part of this work could not be stored (run ' .. run ..
    '). Check anything that I say I saved or scheduled.')
end
-- A run in a session of its own has a transcript of its own, so the chat's conversation is told what it posts.
for _, write in ipairs(home ~= session and args.writes or {}) do
  if write[1] == 'post' and write[2] == home then
    local scope = cjson.decode(call('HGET', key, 'request')).user_scope_id
    attempt('keep_post', operations.keep_post, home, scope, write[4])
  end
end
keep(key)
keep(K.TRANSCRIPT .. conversation)

if args.next == 'work' then return {'ok', joiners(session, run)} end
if args.next == 'wait' or args.next == 'end' then call('HDEL', K.SESSION .. session, 'run') end
if args.next == 'wait' or args.next == 'pause' then
  call('HSET', key, 'status', 'waiting', 'parked_ms', NOW)
  keep_waiting(run)
  resume_if_over(run)
end
release(session, args.next == 'hand_over')

-- A page reads a few events of a very long run, and could not if they were packed.
if args.next == 'end' and call('HLEN', key) <= MAX_PACKED_FIELDS then
  local record = call('HGETALL', key)
  if #table.concat(record) >= MIN_PACKED_BYTES then return {'ended', record} end
end
return {'ok', {}}
