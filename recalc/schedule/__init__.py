"""The only code that talks to Redis. `lua/prelude.lua` maps every key."""
