-- Every change to a queue, each in one step and safe to repeat. docs/queues.md lists the keys.
local list, dead = KEYS[1], KEYS[2]
local action, front, holder, lease = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local first, second, third = tonumber(ARGV[5]), tonumber(ARGV[6]), tonumber(ARGV[7])
local call, prefix = redis.call, list .. ':rota:'
local leases, staked, tried = prefix .. 'leases', prefix .. 'staked', prefix .. 'tries'
local function held(id) return prefix .. 'held:' .. id end
local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function release(id, tries)
  local count = call('LLEN', held(id))
  for _ = 1, count do
    local message = call('LMOVE', held(id), list, 'RIGHT', front)
    if count > 1 or tries > 0 then
      call('HSET', tried, redis.sha1hex(message), count > 1 and 0 or tries)
      call('EXPIRE', tried, 30 * 86400)
    end
  end
  call('ZREM', leases, id)
  call('HDEL', staked, id)
end

local function reclaim(id, refund) release(id, (call('HGET', staked, id) or 0) - refund) end

local function keep(tries)
  call('ZADD', leases, now + lease, holder)
  call('HSET', staked, holder, tries)
end

-- A number, then up to `first` messages or `second` bytes, with only a mark for one over `third`.
local function gather(number, next_message)
  local parts, bytes = { struct.pack('>I4', number) }, 0
  for index = 1, first do
    local message = bytes < second and next_message(index)
    if not message then break end
    parts[index + 1] = #message > third and '\255\255\255\255'
      or struct.pack('>I4', #message) .. message
    bytes = bytes + #message
  end
  return table.concat(parts)
end

if action == 'counts' then
  local count = 0
  for _, id in ipairs(call('ZRANGE', leases, 0, -1)) do count = count + call('LLEN', held(id)) end
  return struct.pack('>I4I4I4', call('LLEN', list), count, call('LLEN', dead))
elseif action == 'list' then
  return gather(0, function(index) return call('LINDEX', dead, ARGV[8] + index - 1) end)
end

-- A full server lets a script go on once it has deleted, and only consumers can make room.
call('DEL', prefix)

if action == 'clear' then
  local count = call('LLEN', dead)
  call('DEL', dead)
  return count
elseif action == 'retry' then
  local count = math.min(first, call('LLEN', dead))
  for _ = 1, count do call('LMOVE', dead, list, 'LEFT', front == 'LEFT' and 'RIGHT' or 'LEFT') end
  return count
elseif action == 'recover' then
  for _, id in ipairs(call('ZRANGE', leases, 0, -1)) do
    if id:sub(1, #holder) == holder then reclaim(id, first) end
  end
  return 0
elseif action == 'look' or action == 'take' then
  for _, id in ipairs(call('ZRANGEBYSCORE', leases, 0, now)) do reclaim(id, 0) end
  local waiting = call('LLEN', list)
  if action == 'look' or waiting == 0 then return waiting end
  -- A message that was tried, or was in a batch whose worker vanished, is taken alone.
  local function digest()
    local message = call('LINDEX', list, front == 'LEFT' and 0 or -1)
    return message and redis.sha1hex(message) or ''
  end
  local any_tried = call('EXISTS', tried) == 1
  local tries = any_tried and tonumber(call('HGET', tried, digest()))
  if tries then
    call('HDEL', tried, digest())
    first = 1
  end
  keep((tries or 0) + 1)
  local mine = held(holder)
  return gather(tries or 0, function(index)
    if index > 1 and any_tried and call('HEXISTS', tried, digest()) == 1 then return end
    return call('LMOVE', list, mine, front, 'RIGHT')
  end)
end

-- The rest settle a batch: `first` messages before the one in hand are done.
local mine = held(holder)
local count = call('LLEN', mine)
if count == 0 then return 0 end
if count > 1 then
  for _ = first + 2, count do call('LMOVE', mine, list, 'RIGHT', front) end
  call('LTRIM', mine, first, -1)
end
if action == 'kept' then
  keep(second)
  return 1
elseif action == 'done' then
  call('DEL', mine)
elseif action == 'dead' then
  call('LMOVE', mine, dead, 'LEFT', 'RIGHT')
end
release(holder, second)
return 1
