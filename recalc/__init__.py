"""Debounced, batched recalculation of values derived from Django models.

The database holds the truth and Redis holds the clock. `derived`, `annotated` and `debounced`
declare a job in a few lines. `Job` is their lower-level spelling.
"""

from recalc.declarations.columns import annotated, derived
from recalc.declarations.debounced import debounced
from recalc.engine.freeze import Evaluation
from recalc.errors import BacklogFullError, FrozenError, PermanentError, TransientError
from recalc.job import Job, register
from recalc.schedule.chores import chore, wake
from recalc.schedule.gate import Gate
from recalc.sql.derived import RowState
from recalc.states import EXPIRES, Lane, State
from recalc.watching.watches import Lookup

__all__ = [
    "EXPIRES",
    "BacklogFullError",
    "Evaluation",
    "FrozenError",
    "Gate",
    "Job",
    "Lane",
    "Lookup",
    "PermanentError",
    "RowState",
    "State",
    "TransientError",
    "annotated",
    "chore",
    "debounced",
    "derived",
    "register",
    "wake",
]
