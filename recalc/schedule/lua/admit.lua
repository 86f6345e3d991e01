-- Say whether a touch would fit, and count a refusal.
-- ARGV: job, capacity, row

local k = keys_of(ARGV[1])
if fits(k, ARGV[3], tonumber(ARGV[2])) then
  return 1
end
count(k, 'refused', 1)
return 0
