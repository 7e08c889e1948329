-- Take a fired timer's lease. Returns the number of this attempt.
-- args: name, token
local key = K.TIMER .. args.name
local lease, job, attempts = unpack(call('HMGET', key, 'lease', 'job', 'attempts'))
if lease == args.token then return tonumber(attempts) end
if lease or not job then return end
call('HSET', key, 'lease', args.token)
call('HDEL', key, 'job')
call('ZADD', K.TIMERS, NOW + LEASE, args.name)
return call('HINCRBY', key, 'attempts', 1)
