"""Lets the database report every write to what a job reads.

any write -> trigger, in the same transaction -> inbox -> `engine.drain`, on a worker -> touch
"""

from recalc.watching.inbox import anything_waiting, changes, is_busy, undrained

__all__ = ["anything_waiting", "changes", "is_busy", "undrained"]
