-- Take over a chore's lease.
-- ARGV: lease, lease ms

return take_over(ARGV[1], tonumber(ARGV[2]))
