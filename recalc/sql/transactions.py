"""The transactions in which the engine locks rows."""

from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa
from django.db import connection, transaction

SILENCE_MS = 10_000
_SETTING = "idle_in_transaction_session_timeout"


@contextmanager
def brief_transaction() -> Iterator[None]:
    """Like `atomic`, but PostgreSQL frees the locks if this process freezes or is cut off."""
    outermost = not connection.in_atomic_block
    with transaction.atomic():
        if outermost and connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute(f"SET LOCAL {_SETTING} = {SILENCE_MS}")
        yield


def making_brief() -> sa.ColumnElement[bool]:
    """A true condition that does the same for its statement's transaction, in no extra trip."""
    setting = sa.select(sa.func.set_config(_SETTING, str(SILENCE_MS), True)).scalar_subquery()
    return setting.is_not(None) if connection.vendor == "postgresql" else sa.true()
