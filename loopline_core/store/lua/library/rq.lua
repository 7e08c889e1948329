-- Jobs in RQ's own format. Written here, a job is queued in the same atomic step as the work it is for.

local RQ_QUEUE, RQ_JOB = 'rq:queue:', 'rq:job:'
-- How long the sweeper waits before it checks that a queued job is still there.
local RECHECK = math.floor(LEASE * 0.6)

local function enqueue(queue, func, func_args, at_front)
  local id = 'loopline-' .. call('INCR', K.JOB_COUNTER)
  call('HSET', RQ_JOB .. id,
    'data', '["' .. func .. '",null,' .. cjson.encode(func_args) .. ',{}]',
    'description', func, 'origin', queue, 'status', 'queued',
    'timeout', -1, 'result_ttl', 0, 'failure_ttl', 600)
  call('EXPIRE', RQ_JOB .. id, 86400)
  if call(at_front and 'LPUSH' or 'RPUSH', RQ_QUEUE .. queue, id) == 1 then announce(RQ_QUEUE .. queue) end
  return id
end

local function is_queued(queue, id)
  local head = call('LINDEX', RQ_QUEUE .. queue, 0)
  if not (id and head) then return false end
  -- Ids count up, which spares a search of a long queue for each of its jobs.
  local head_number = tonumber(head:match('^loopline%-(%d+)$'))
  if head_number and head_number <= tonumber(id:match('%d+$')) then return true end
  return call('LPOS', RQ_QUEUE .. queue, id) ~= false
end
