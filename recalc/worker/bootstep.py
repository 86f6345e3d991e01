"""Runs the dispatcher on a thread of the worker's parent process."""

import os
from contextlib import suppress
from threading import Event, Thread
from typing import Any

from celery import bootsteps

from recalc.compat.kombu import report_dropped_channels_as_disconnected
from recalc.schedule.connection import ScheduleDown
from recalc.worker.broker import Broker, queue_of
from recalc.worker.dispatcher import Dispatcher
from recalc.worker.inbox import require_triggers


class DispatcherStep(bootsteps.StartStopStep):
    """A thread, because the worker's own timer stalls for seconds while Redis restarts."""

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
