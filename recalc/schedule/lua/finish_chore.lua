-- End a chore's step.
-- ARGV: lease, chore, 1 if there is more work

end_lease(ARGV[1])
if ARGV[3] == '1' then
  redis.call('HSET', CHORES_DUE, ARGV[2], -1)
end
