"""The two Celery tasks. A message names a lease, and Redis holds its rows and generations."""

from typing import Any

from celery import shared_task
from django.db import close_old_connections

from recalc.registry import jobs
from recalc.sql.health import spare_health_check
from recalc.worker import running
from recalc.worker.sweeper import all_chores

# A late acknowledgement keeps a busy worker from reserving a message that another could run.
_OPTIONS: dict[str, Any] = {"acks_late": True, "ignore_result": True}


@shared_task(name="recalc.batch", **_OPTIONS)
def batch(job: str, lease: str) -> dict[str, Any] | None:
    _check_connections()
    with running.outliving_redis(f"A batch of {job}"):
        summary = running.run_batch(jobs[job], lease)
        # Flower shows only the start of a result, and has these two in the arguments.
        return summary and {name: summary[name] for name in summary if name not in {"job", "kind"}}
    return None


# Several steps a second would bury the batches in Flower.
@shared_task(name="recalc.chore", send_events=False, **_OPTIONS)
def chore(name: str, lease: str) -> None:
    _check_connections()
    with running.outliving_redis(f"The chore '{name}'"):
        running.run_chore(all_chores()[name], lease)


def _check_connections() -> None:
    close_old_connections()
    spare_health_check()
