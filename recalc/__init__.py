"""Debounced, batched recalculation of values derived from Django models.

The database holds the truth and Redis holds the clock. The model bases are `recalc.models.Derived`
and `recalc.sources.Touching`.
"""

from recalc.errors import BacklogFullError, FrozenError, PermanentError, TransientError
from recalc.job import Job
from recalc.registry import chore, register
from recalc.schedule.chores import wake
from recalc.states import Lane, State

__all__ = [
    "BacklogFullError",
    "FrozenError",
    "Job",
    "Lane",
    "PermanentError",
    "State",
    "TransientError",
    "chore",
    "register",
    "wake",
]
