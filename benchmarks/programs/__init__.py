"""What each contestant runs, in a process and, for a peer, an environment of its own.

A contestant's module offers `enqueue(ids)` and, if it debounces, `edit(order, line, quantity)`.
"""

QUIET_MS = 750
BATCH_SIZE = 500
READY = " ready."
