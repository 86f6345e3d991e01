"""What we add to the worker's parent process."""

import os
from contextlib import suppress
from threading import Event, Thread
from time import monotonic, sleep
from typing import Any

from celery import bootsteps

from recalc.compat.kombu import report_dropped_channels_as_disconnected
from recalc.schedule.connection import ScheduleDown
from recalc.worker.broker import Broker, queue_of
from recalc.worker.dispatcher import Dispatcher
from recalc.worker.inbox import require_triggers

RECONNECT_S = 2.0


class DispatcherStep(bootsteps.StartStopStep):
    """Runs the dispatcher on a thread: the worker's own timer stalls while Redis restarts."""

    requires = ("celery.worker.components:Pool",)

    def __init__(self, worker: Any, **options: Any) -> None:
        super().__init__(worker, **options)
        require_triggers()
        self._stop = Event()
        self._thread: Thread | None = None

    def start(self, worker: Any) -> None:
        if queue_of(worker.app).name not in worker.app.amqp.queues.consume_from:
            return

        report_dropped_channels_as_disconnected()
        # Celery takes the refusals of a full or demoted Redis for channel errors, and would exit.
        worker.app.conf.broker_channel_error_retry = True

        def slots() -> int:
            # With --autoscale, offering the maximum is what makes the pool grow.
            return int(worker.max_concurrency or worker.pool.num_processes)

        dispatcher = Dispatcher(Broker(worker.app), f"{worker.hostname}:{os.getpid()}", slots)

        def dispatch() -> None:
            dispatcher.run(self._stop)
            with suppress(ScheduleDown):
                dispatcher.retire()

        self._thread = Thread(target=dispatch, name="recalc-dispatcher", daemon=True)
        self._thread.start()

    def close(self, worker: Any) -> None:
        self._stop.set()

    def stop(self, worker: Any) -> None:
        self._stop.set()
        if self._thread is not None:
            self._thread.join(timeout=5)

    def terminate(self, worker: Any) -> None:
        self.stop(worker)


class ReconnectPacer(bootsteps.StartStopStep):
    """Celery backs off from a broker that is down, but spins on one that answers and refuses."""

    _next_try = 0.0

    def stop(self, consumer: Any) -> None:
        # The consumer also stops its steps between attempts, while its state is still RUN.
        if consumer.blueprint.state == bootsteps.RUN:  # type: ignore[attr-defined]
            sleep(max(0, self._next_try - monotonic()))
            self._next_try = monotonic() + RECONNECT_S
