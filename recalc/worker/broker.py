"""Publishes leases to Celery's broker, and keeps its queue bounded."""

from contextlib import suppress
from math import ceil
from typing import Any

from celery import Celery

from recalc.policy import Policy
from recalc.schedule.backlog import Claim
from recalc.worker import tasks

TIMEOUT_S = 3


def queue_of(app: Celery) -> Any:
    """The queue to which the app's routes send batches."""
    return app.amqp.router.route({}, tasks.batch.name)["queue"]


def _untraced(lease: str) -> dict[str, Any]:
    """Headers that tell Sentry not to sample a task. Idle chores would use up its quota."""
    # It reads them from this nested key, and would otherwise overwrite them as they are sent.
    unsampled = {"sentry-trace": f"{lease}-{lease[:16]}-0"}
    return {"headers": unsampled, "sentry-propagate-traces": False}


class Broker:
    """Has a connection of its own: the worker's parent forks, so a pool's lock is not safe."""

    def __init__(self, app: Celery) -> None:
        self._app = app
        self._queue = queue_of(app)
        self._connection: Any = None
        self._had_room = False

    def has_room(self) -> bool:
        """The real length is read after each message, and for as long as the queue is full."""
        if not self._had_room:
            self._had_room = self.length() < Policy.configured().broker_limit
        return self._had_room

    def length(self) -> int:
        return int(self._queue(self._connect().default_channel).queue_declare().message_count)

    def send_batch(self, claim: Claim) -> None:
        rows = "1 row" if claim.size == 1 else f"{claim.size} rows"
        shown = f"{claim.job}: {rows}, {claim.kind} ({claim.first_keys})"
        self._send(tasks.batch.name, (claim.job, claim.lease), shown)

    def send_chore(self, name: str, lease: str) -> None:
        self._send(tasks.chore.name, (name, lease), name, _untraced(lease))

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            with suppress(Exception):  # It is being closed because it is broken.
                connection.release()

    def _send(
        self, task: str, args: tuple[str, str], shown: str, headers: dict[str, Any] | None = None
    ) -> None:
        self._had_room = False
        self._app.send_task(
            task,
            args,
            argsrepr=shown,
            headers=headers,
            queue=self._queue,
            connection=self._connect(),
            time_limit=ceil(Policy.configured().timeout_ms / 1000),
            ignore_result=True,
            retry=False,
        )

    def _connect(self) -> Any:
        if self._connection is None:
            options = {
                "socket_timeout": TIMEOUT_S,
                "socket_connect_timeout": TIMEOUT_S,
                "max_retries": 0,
            }
            self._connection = self._app.connection_for_write(transport_options=options)
        return self._connection
