local call = redis.call
local args = cjson.decode(ARGV[1])
local RETENTION, LEASE = tonumber(ARGV[2]), tonumber(ARGV[3])
-- Bytes, which JSON cannot hold, and long texts, which it would copy twice.
local attached = {}
for at = 6, #ARGV do attached[at - 5] = ARGV[at] end

-- Every lease and deadline is read from Redis's clock, so machines may disagree about the time.
local clock = call('TIME')
local NOW = clock[1] * 1000 + math.floor(clock[2] / 1000) + tonumber(ARGV[5])

-- Redis does not undo a script that fails midway. A part that others do not depend on runs through
-- `attempt`, so that the rest still happens. The caller gets the failures with the result, and logs them.
local failures = {}

local function attempt(what, action, ...)
  local succeeded, problem = pcall(action, ...)
  if not succeeded then
    failures[#failures + 1] = {what, type(problem) == 'table' and problem.err or tostring(problem)}
  end
  return succeeded
end

local function with_failures(result)
  if #failures == 0 then return result end
  return {K.FAILURES, failures, result}
end

local function keep(key)
  call('PEXPIRE', key, RETENTION)
end

local function due_in(schedule, limit, by)
  return call('ZRANGEBYSCORE', schedule, '-inf', by or NOW, 'LIMIT', 0, limit)
end

-- Wake whoever sleeps until this key has work. See lookout.py, whose next look makes up for a failure here.
local function announce(key)
  redis.pcall('PUBLISH', K.ANNOUNCED, key)
end

-- Add to a set that is scored by when its members fall due, which may be before the next look.
local function schedule(key, at, member)
  call('ZADD', key, at, member)
  if tonumber(at) < NOW + LEASE * 0.4 then announce(key) end
end

-- Add to a set that is scored by time, and drop its members that are older than the retention.
local function index(key, member)
  call('ZADD', key, NOW, member)
  call('ZREMRANGEBYSCORE', key, '-inf', NOW - RETENTION)
  keep(key)
end

-- `written` is the token and sequence of the latest write. An earlier one can still arrive, from a
-- connection that its sender has given up on.
local function was_written(written, token, sequence)
  local by, latest = (written or ''):match('^(.*) (%d+)$')
  return by == token and sequence <= tonumber(latest)
end

-- After an outage, live processes hold results that they could not write, so their leases get a grace.
-- Returns when that ends, and how long the outage was. A long gap between looks means that there was one.
local function calm_until()
  local seen, calm, outage = unpack(call('HMGET', K.SWEEP, 'swept', 'calm_until', 'outage'))
  calm = tonumber(calm or 0)
  if not seen then return calm, 0 end
  -- Another outage may begin before the grace has ended.
  outage = tonumber(seen) < calm and tonumber(outage or NOW) or 0
  if NOW - seen > LEASE * 0.6 then return NOW + LEASE / 2, outage + NOW - seen end
  return calm, outage
end

-- Returns the time by which leases have run out. During the grace, it leaves out the outage: a lease that was
-- being renewed is safe, and one that had nearly run out before gets just what it had left.
local function note_uptime()
  local calm, outage = calm_until()
  call('HSET', K.SWEEP, 'swept', NOW, 'calm_until', calm, 'outage', outage)
  return NOW < calm and NOW - outage - 1 or NOW
end
