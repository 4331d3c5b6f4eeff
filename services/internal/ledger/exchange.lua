-- Ledger.Exchange. redis.go has the forms. Positions are text of one length, as a Lua number would round them.
local open_key, position_key = KEYS[1], KEYS[2]
local change, now, lifetime = cjson.decode(ARGV[1]), tonumber(ARGV[2]), ARGV[3]

-- A replica, or a Redis that is full, refuses only writes.
if change.probe then
  redis.call('HSET', open_key, '', '')
  redis.call('HDEL', open_key, '')
end

local position = redis.call('GET', position_key) or ''
for _, attempt in ipairs(change.settled or {}) do
  redis.call('HDEL', open_key, attempt)
end
if change.settled and change.position > position then
  position = change.position
  redis.call('SET', position_key, position, 'PX', lifetime)
end

local open, loads = {}, {}
local function add(charge)
  loads[charge.counter] = (loads[charge.counter] or 0) + (charge.amount or 0)
  return loads[charge.counter]
end
for _, text in ipairs(redis.call('HVALS', open_key)) do
  local reservation = cjson.decode(text)
  if reservation.lapses <= now then
    redis.call('HDEL', open_key, reservation.attempt)
  else
    open[reservation.attempt] = true
    for _, charge in ipairs(reservation.charges or {}) do add(charge) end
  end
end

local reserved, placed, attempts = change.reserve ~= nil and change.position >= position, change.placed or {}, {}
for i, text in ipairs(change.reserve or {}) do
  local reservation = cjson.decode(text)
  attempts[i] = reservation.attempt
  if not open[reservation.attempt] then
    for _, charge in ipairs(reservation.charges or {}) do
      local load = add(charge) + (placed[charge.counter] or 0)
      reserved = reserved and not (charge.limit and load > charge.limit)
    end
  end
end
if reserved then
  for i, text in ipairs(change.reserve) do
    redis.call('HSET', open_key, attempts[i], text)
  end
  redis.call('PEXPIRE', open_key, lifetime)
end

local book = redis.call('HVALS', open_key)
table.insert(book, cjson.encode({reserved = reserved, position = position}))
return book
