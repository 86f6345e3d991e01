"""Tells a database that cannot serve for now from a faulty statement, and reports it sparingly."""

import logging
from time import monotonic

from django.db import InterfaceError, OperationalError, connection

logger = logging.getLogger("recalc")

REPEAT_S = 60
LOCK_TIMEOUT = "55P03"
_DEADLOCK = "40P01"
_READ_ONLY = "25006"
_IDLE_IN_TRANSACTION = "25P03"

# By SQLSTATE, of which there are only so many.
_quiet_until: dict[str | None, float] = {}


def sqlstate(error: BaseException) -> str | None:
    return getattr(error.__cause__, "sqlstate", None)


def is_outage(error: BaseException) -> bool:
    """The same work may succeed later. Django files two such errors under `InternalError`."""
    if isinstance(error, OperationalError | InterfaceError):
        return True
    return sqlstate(error) in {_READ_ONLY, _IDLE_IN_TRANSACTION}


def is_contention(error: BaseException) -> bool:
    """A lock was not to be had, so the transaction has certainly been rolled back."""
    return sqlstate(error) in {LOCK_TIMEOUT, _DEADLOCK}


def describe_outage(error: BaseException) -> str:
    if sqlstate(error) == LOCK_TIMEOUT:
        return "Another transaction holds a lock on this record."
    return "The database is unavailable."


def note_outage(error: BaseException) -> None:
    """Call it once the work is given up. It logs each kind of outage once a minute."""
    state = sqlstate(error)
    if state == _READ_ONLY:
        leave_read_only_server()
    if monotonic() >= _quiet_until.get(state, 0):
        _quiet_until[state] = monotonic() + REPEAT_S
        logger.warning("%s %s", describe_outage(error), str(error).partition("\n")[0])


def leave_read_only_server() -> None:
    """It may be a former primary, and a new connection may find the present one."""
    if not connection.in_atomic_block:
        connection.close()
