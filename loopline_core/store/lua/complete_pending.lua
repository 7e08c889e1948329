-- Put a completed message in its place, unless it was cancelled or went on without its files.
-- args: channel, member, message
local place, session = args.member:match('^(%d+) (.*)$')
if call('ZREM', K.PENDING .. args.channel, args.member) == 0 then return end
if call('HEXISTS', K.INBOX .. session, place) == 0 then return end
call('HSET', K.INBOX .. session, place, '0 ' .. args.message)
wake(session)
