local SEEN_FOR = 48 * 3600 * 1000

-- Remember a dedup key. If it is not new, returns its stored value.
local function seen_before(dedup_key, value, ttl)
  return call('SET', K.SEEN .. dedup_key, value, 'NX', 'GET', 'PX', ttl or SEEN_FOR)
end

-- Count one message against its sender's minute. The first past the limit gets the refusal: answering
-- each would let a flood fill the outbox.
local function over_rate(rate)
  if not rate then return false end
  local count = call('INCR', K.RATE .. rate.sender)
  if count == 1 then call('PEXPIRE', K.RATE .. rate.sender, 60000) end
  if count == rate.limit + 1 then apply(rate.refusal) end
  return count > rate.limit
end

-- A session keeps the order of each person's latest /stop or /reset. An owner's is for everyone.
local function stop_field(sender)
  return 'stop ' .. (sender or 'all')
end

local function is_stopped_by(stop, order)
  return stop and sent_before(order, cjson.decode(stop))
end
