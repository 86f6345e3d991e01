"""The one write path. `edit` changes open orders, and `lifecycle` closes and deletes them.

A change goes from `edit` to `commit`, by way of `sharing` if it is small. There `load` locks and
reads, `plan` applies it in memory, and `commit` writes the plan.
"""

from orders.editing.changes import (
    Answer,
    Create,
    Edit,
    Guard,
    GuardFailed,
    Key,
    Result,
    Submission,
    Update,
)
from orders.editing.edit import create_order, edit_order, recalculate, saved, submit
from orders.editing.plan import REFUSALS

__all__ = [
    "REFUSALS",
    "Answer",
    "Create",
    "Edit",
    "Guard",
    "GuardFailed",
    "Key",
    "Result",
    "Submission",
    "Update",
    "create_order",
    "edit_order",
    "recalculate",
    "saved",
    "submit",
]
