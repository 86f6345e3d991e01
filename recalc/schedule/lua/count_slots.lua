-- Returns the slots of all workers.

return all_slots()
