-- Apply a command's writes and post its answer, unless that was done before.
-- args: dedup_key, writes, remember?, rate?
if seen_before(args.dedup_key, '', args.remember) or over_rate(args.rate) then return 0 end
apply(args.writes)
return 1
