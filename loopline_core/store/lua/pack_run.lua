-- Replace some of a finished run's fields with the attached one, which holds them compressed.
-- args: run, names, written
local key = K.RUN .. args.run
-- It was erased, or is packed already, or a failover has lost its last checkpoint.
if call('HGET', key, 'written') ~= args.written then return end
call('HDEL', key, unpack(args.names))

-- A hash keeps the room of its deleted fields, so it is made anew.
local rest, expires = call('HGETALL', key), call('PEXPIRETIME', key)
call('DEL', key)
call('HSET', key, 'packed', attached[1], unpack(rest))
call('PEXPIREAT', key, expires > 0 and expires or NOW + RETENTION)
