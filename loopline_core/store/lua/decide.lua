-- Record a press. Returns the approval's fields as they then stand.
-- args: id, status, decided_by
local expires = call('ZSCORE', K.EXPIRIES, args.id)
if expires and tonumber(expires) <= NOW then close_approval(args.id, 'expired') end
close_approval(args.id, args.status, args.decided_by)
return call('HGETALL', K.APPROVAL .. args.id)
