-- args: writes, once?
if args.once and seen_before(args.once, '', 3600000) then return end
apply(args.writes)
