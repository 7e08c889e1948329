-- Keep a worker in RQ's registry, even after an outage outlasted its entry, and drop dead ones.
-- args: key, fields, seconds, registries
call('HSET', args.key, unpack(args.fields))
call('EXPIRE', args.key, args.seconds)
for _, registry in ipairs(args.registries) do
  call('SADD', registry, args.key)
  for _, worker in ipairs(call('SMEMBERS', registry)) do
    if call('EXISTS', worker) == 0 then call('SREM', registry, worker) end
  end
end
