"""What is sent to an endpoint, and what came of it."""

from collections.abc import Mapping
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any, NamedTuple, Self
from uuid import UUID, uuid4

import orjson

from orders.events.payloads import NumberedEvent, present

TEST_TYPE = "webhook.test"

_UNAVAILABLE = {None, 408, 429, 502, 503, 504}


class Message(NamedTuple):
    id: UUID
    sequence: int | None
    order_id: int | None
    type: str
    attempt: int
    replay: bool
    body: bytes

    @classmethod
    def of(cls, event: NumberedEvent, attempt: int, *, replay: bool = False) -> Self:
        body = _body(event.type, event.created_at, present(event))
        return cls(event.uuid, event.sequence, event.order_id, event.type, attempt, replay, body)

    @classmethod
    def test(cls) -> Self:
        uuid = uuid4()
        body = _body(TEST_TYPE, datetime.now(UTC), {"id": uuid, "type": TEST_TYPE})
        return cls(uuid, None, None, TEST_TYPE, 1, False, body)


class Outcome(NamedTuple):
    message: Message
    # None if no response came.
    status: int | None
    response: str
    duration_ms: int
    retry_after_s: int

    @property
    def delivered(self) -> bool:
        return self.status is not None and self.status // 100 == 2

    @property
    def gone(self) -> bool:
        return self.status == HTTPStatus.GONE

    @property
    def unavailable(self) -> bool:
        """Whether the failure says that the endpoint can take no event at all just now."""
        return self.status in _UNAVAILABLE

    @property
    def summary(self) -> str:
        if self.status is None:
            return self.response
        note = " Redirects are not followed." if self.status // 100 == 3 else ""
        return f"The endpoint answered {self.status}.{note}"


def _body(kind: str, at: datetime, data: Mapping[str, Any]) -> bytes:
    return orjson.dumps({"type": kind, "timestamp": at, "data": data}, option=orjson.OPT_UTC_Z)
