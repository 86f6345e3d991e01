-- Read the policy by which Redis evicts keys, or '' if it does not or will not say.

local memory = redis.pcall('INFO', 'memory')
if type(memory) ~= 'string' or string.find(memory, '\nmaxmemory:0\r') then
  return ''
end
local policy = string.match(memory, 'maxmemory_policy:(%S+)')
return policy ~= 'noeviction' and policy or ''
