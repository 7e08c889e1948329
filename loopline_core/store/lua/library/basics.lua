local call = redis.call
local args = cjson.decode(ARGV[1])
local RETENTION, LEASE = tonumber(ARGV[2]), tonumber(ARGV[3])

-- Every lease and deadline is read from Redis's clock, so machines may disagree about the time.
local clock = call('TIME')
local NOW = clock[1] * 1000 + math.floor(clock[2] / 1000)

local function keep(key)
  call('PEXPIRE', key, RETENTION)
end

local function due_in(schedule, limit)
  return call('ZRANGEBYSCORE', schedule, '-inf', NOW, 'LIMIT', 0, limit)
end

-- Add to a set that is scored by time and forgets what has passed the retention.
local function index(key, member)
  call('ZADD', key, NOW, member)
  call('ZREMRANGEBYSCORE', key, '-inf', NOW - RETENTION)
  keep(key)
end
