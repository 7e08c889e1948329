-- Returns, for each key, the milliseconds until it has work, or a lease if that is further off. A sorted set
-- has work when its earliest score is due, and any other key when it exists.
-- args: keys
note_uptime()
local waits = {}
for i, key in ipairs(args.keys) do
  local kind = call('TYPE', key).ok
  if kind == 'zset' then
    waits[i] = math.max(0, math.min(call('ZRANGE', key, 0, 0, 'WITHSCORES')[2] - NOW, LEASE))
  else
    waits[i] = kind == 'none' and LEASE or 0
  end
end
return waits
