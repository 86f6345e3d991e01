-- Add to counters.
-- ARGV: job ('' for the counters that apps declare), increments as JSON

local k = keys_of(ARGV[1])
for name, amount in pairs(cjson.decode(ARGV[2])) do
  count(k, name, amount)
end
return 1
