-- Take, extend or give up a lock. Returns whether the token holds it.
-- args: name, token, release?
local key = K.LOCK .. args.name
local holder = call('GET', key)
if holder and holder ~= args.token then return 0 end
if args.release then call('DEL', key) else call('SET', key, args.token, 'PX', LEASE) end
return 1
