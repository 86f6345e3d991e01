"""A peer's Celery app, with everything switched off that it does not need."""

import os
from typing import Any

from celery import Celery, signals

from benchmarks.programs import READY


def lean_celery(name: str, **settings: Any) -> Celery:
    app = Celery(name, broker=os.environ["REDIS_URL"])
    app.conf.update(
        task_ignore_result=True,
        worker_disable_rate_limits=True,
        worker_enable_remote_control=False,
        worker_redirect_stdouts=False,
        # Without this, Celery opens a new database connection for every task.
        CELERY_DB_REUSE_MAX=10**9,
        **settings,
    )
    return app


@signals.worker_ready.connect
def _announce(**_: Any) -> None:
    print(f"Worker{READY}")
