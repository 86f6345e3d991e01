"""The transactions in which the engine locks rows."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction

SILENCE_MS = 10_000


@contextmanager
def brief_transaction() -> Iterator[None]:
    """Like `atomic`, but PostgreSQL frees the locks if this process freezes or is cut off."""
    outermost = not connection.in_atomic_block
    with transaction.atomic():
        if outermost and connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute(f"SET LOCAL idle_in_transaction_session_timeout = {SILENCE_MS}")
        yield
