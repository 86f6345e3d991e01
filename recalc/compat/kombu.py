"""Keeps a worker alive when Redis goes away while it holds unacknowledged messages.

In kombu 5.7, a channel whose connection has been dropped raises `AttributeError` when it restores
or acknowledges a message. Celery survives only connection errors, so the worker would exit.
"""

from functools import cache, wraps
from typing import Any

from kombu.transport import redis as transport


@cache
def report_dropped_channels_as_disconnected() -> None:
    channel: Any = transport.Channel
    read_parameters = channel._connparams

    @wraps(read_parameters)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        if self.connection is None or self.connection.client is None:
            raise ConnectionError("This channel's connection to the broker was dropped.")
        return read_parameters(self, *args, **kwargs)

    channel._connparams = guarded
