"""The transactions in which the engine locks rows."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import sqlalchemy as sa
from django.db import connection, transaction

SILENCE_MS = 10_000
_SETTING = "idle_in_transaction_session_timeout"
# A scan that cannot be avoided then seems so costly that PostgreSQL would compile the statement.
_BY_INDEX = dict.fromkeys(("enable_seqscan", "enable_bitmapscan", "jit"), "off")


def local_settings_sql(settings: Mapping[str, object]) -> str:
    """One statement that sets our own constants until the transaction ends. It escapes nothing."""
    calls = (f"set_config('{name}', '{value}', true)" for name, value in settings.items())
    return f"SELECT {', '.join(calls)}"


@contextmanager
def brief_transaction(*, by_index: bool = False) -> Iterator[None]:
    """Like `atomic`, but PostgreSQL frees the locks if this process freezes or is cut off.

    `by_index` is for a page of a queue. Its statistics say that it is empty, so the planner would
    read all of a backlog for each page.
    """
    outermost = not connection.in_atomic_block
    with transaction.atomic():
        if outermost and connection.vendor == "postgresql":
            settings = {_SETTING: SILENCE_MS, **(_BY_INDEX if by_index else {})}
            with connection.cursor() as cursor:
                cursor.execute(local_settings_sql(settings))
        yield


def making_brief() -> sa.ColumnElement[bool]:
    """A true condition that does the same for its statement's transaction, in no extra trip."""
    setting = sa.select(sa.func.set_config(_SETTING, str(SILENCE_MS), True)).scalar_subquery()
    return setting.is_not(None) if connection.vendor == "postgresql" else sa.true()
