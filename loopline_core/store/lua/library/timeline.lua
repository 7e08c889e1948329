-- A run's events are numbered as they happen, and its steps are added up, so that a page can read a few of
-- thousands. The field "event:N" names a step's field and then its result's, or is "approval ID" or "child ID".
-- A run that an earlier release opened has no field "events", and gets none of this.

local function add_event(run, name)
  local count = call('HGET', K.RUN .. run, 'events')
  if count then call('HSET', K.RUN .. run, 'events', count + 1, 'event:' .. count + 1, name) end
end

local function add_step(run, field, json)
  local key, step = K.RUN .. run, cjson.decode(json)
  local call_field = 'call:' .. (step.call_id or '')
  local earlier, count, started, tools, effects =
    unpack(call('HMGET', key, field, 'events', call_field, 'tools', 'effects'))
  if not count then return call('HSETNX', key, field, json) end
  for _, name in ipairs({'input_tokens', 'output_tokens', 'cached_tokens', 'cost'}) do
    if step[name] then call('HINCRBYFLOAT', key, 'total:' .. name, step[name]) end
  end
  if step.estimated then call('HSET', key, 'total:estimated', 1) end
  if earlier then return end
  if step.effect then
    local counts, name = cjson.decode(effects or '{}'), step.name .. ' ' .. step.status
    counts[name] = (counts[name] or 0) + 1
    call('HSET', key, 'effects', cjson.encode(counts))
  end

  if step.kind == 'result' and started then
    return call('HSET', key, field, json, started, call('HGET', key, started):match('[^\n]*') .. '\n' .. field)
  end
  local event = 'event:' .. count + 1
  if step.kind ~= 'call' then return call('HSET', key, field, json, 'events', count + 1, event, field) end
  tools = tools or ''
  if not (tools .. ' '):find(' ' .. step.name .. ' ', 1, true) then tools = tools .. ' ' .. step.name end
  call('HSET', key, field, json, 'events', count + 1, event, field, call_field, event, 'tools', tools)
end
