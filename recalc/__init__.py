"""Debounced, batched recalculation of values derived from Django models.

The database holds the truth and Redis holds the clock. The model bases are `recalc.models.Derived`
and `recalc.sources.Touching`.
"""

from recalc.engine.freeze import Evaluation
from recalc.errors import BacklogFullError, FrozenError, PermanentError, TransientError
from recalc.job import Job, register
from recalc.schedule.chores import chore, wake
from recalc.schedule.gate import Gate
from recalc.sql.derived import RowState
from recalc.states import EXPIRES, Lane, State

__all__ = [
    "EXPIRES",
    "BacklogFullError",
    "Evaluation",
    "FrozenError",
    "Gate",
    "Job",
    "Lane",
    "PermanentError",
    "RowState",
    "State",
    "TransientError",
    "chore",
    "register",
    "wake",
]
