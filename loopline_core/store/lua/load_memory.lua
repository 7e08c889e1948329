-- All that a turn needs of a scope's memory.
-- args: facts, marks, said
return {call('HGETALL', args.facts), call('HGETALL', args.marks), call('XLEN', args.said)}
