"""The first answer under each `Idempotency-Key`, saved in the transaction of its write.

Two requests that race under one key may both start. The key's unique index lets only one commit.
"""

from collections.abc import Collection, Mapping

import sqlalchemy as sa

from orders.editing.changes import Answer, Key
from orders.models import IdempotencyRecord
from recalc.sql import Pipeline, Row, Statement, as_json, inserting, json_rows, table_of


def request(db: Pipeline, keys: Collection[Key]) -> list[Row]:
    """Give the rows to `by_key` after the next flush."""
    wanted = {(key.caller_id, key.key) for key in keys}
    return db.send(_find, keys=as_json(wanted)) if wanted else []


def by_key(rows: list[Row]) -> dict[tuple[int, str], Answer]:
    return {(caller_id, key): Answer(*answer) for caller_id, key, *answer in rows}


def find(key: Key) -> Answer | None:
    return by_key(request(Pipeline(), [key])).get((key.caller_id, key.key))


def save(db: Pipeline, answers: Mapping[Key, Answer]) -> None:
    """Raises `IntegrityError` if a key has been used meanwhile."""
    if rows := [(key.caller_id, key.key, *answers[key]) for key in sorted(answers)]:
        insert = inserting(IdempotencyRecord, ("caller_id", "key", *Answer._fields))
        db.send(insert, rows=as_json(rows))


@Statement
def _find() -> sa.ClauseElement:
    record = table_of(IdempotencyRecord).c
    rows = sa.select(record.caller_id, record.key, *(record[name] for name in Answer._fields))
    # In pairs. Given a list of each, PostgreSQL may read all of a caller's keys.
    wanted = json_rows("keys", {"caller_id": sa.BigInteger(), "key": sa.Text()}).c
    return rows.where(record.caller_id == wanted.caller_id, record.key == wanted.key)
