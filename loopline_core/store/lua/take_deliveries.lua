-- Take the delivery lease of sessions that have entries. Returns each one's head.
-- args: line, token, limit
local heads, due = {}, due_in(K.DELIVERIES .. args.line, args.limit)
local calm = #due > 0 and calm_until()
for _, session in ipairs(due) do
  local head = outbox_head(session, args.line)
  if head and NOW < calm and call('HEXISTS', K.DELIVERY .. session, 'lease') == 1 then
    call('ZADD', K.DELIVERIES .. args.line, calm, session)
  elseif head then
    call('HSET', K.DELIVERY .. session, 'lease', args.token .. ' ' .. session)
    keep(K.DELIVERY .. session)
    call('ZADD', K.DELIVERIES .. args.line, NOW + LEASE, session)
    heads[#heads + 1] = head
  end
end
if #due == args.limit then ring(args.line) end
return heads
