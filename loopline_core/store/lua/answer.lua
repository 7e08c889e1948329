-- Apply a command's writes and post its answer, unless that was done before. Returns 0 past the rate limit.
-- args: dedup_key, writes, remember?, rate?
if seen_before(args.dedup_key, '', args.remember) then return 1 end
if over_rate(args.rate) then return 0 end
apply(args.writes)
return 1
