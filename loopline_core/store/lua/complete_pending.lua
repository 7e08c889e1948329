-- Put a completed message in its place, unless it was cancelled or went on without its files.
-- args: channel, member, message
local message = cjson.decode(args.message)
if tonumber(call('ZSCORE', K.ERASED, message.user_scope_id) or 0) >= message.enqueue_ts_ms then
  -- The download outlasted a `/forget all`.
  for _, file in ipairs(message.attachments or {}) do call('DEL', K.BLOB .. (file.blob_id or '')) end
end
local place, session = args.member:match('^(%d+) (.*)$')
if call('ZREM', K.PENDING .. args.channel, args.member) == 0 then return end
if call('HEXISTS', K.INBOX .. session, place) == 0 then return end
call('HSET', K.INBOX .. session, place, '0 ' .. args.message)
wake(session)
