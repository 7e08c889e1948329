-- How many messages wait in inboxes, and when the oldest came.
local count, oldest = 0, false
for _, session in ipairs(call('ZRANGE', K.DUE, 0, -1)) do
  for _, entry in ipairs(call('HVALS', K.INBOX .. session)) do
    -- Cheaper than decoding, and safe: within a JSON string, each quote has a backslash before it.
    local came = tonumber(entry:match('"enqueue_ts_ms":(%d+)')) or NOW
    count, oldest = count + 1, math.min(oldest or came, came)
  end
end
return {count, oldest}
