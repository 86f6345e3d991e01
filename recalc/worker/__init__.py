"""What runs inside `celery worker`."""

from typing import Any

from celery import Celery

from recalc.schedule.address import Address
from recalc.worker import tasks
from recalc.worker.bootstep import DispatcherStep, ReconnectPacer
from recalc.worker.logs import silence_routine_lines

__all__ = ["broker_settings", "install", "tasks"]


def broker_settings(redis_url: str) -> dict[str, Any]:
    """Celery's settings for a broker at any URL that `RECALC_REDIS_URL` accepts."""
    return Address.parse(redis_url).broker_settings()


def install(app: Celery) -> None:
    """Make each of the app's workers dispatch, sweep and run the registered jobs and chores."""
    app.steps["worker"].add(DispatcherStep)
    app.steps["consumer"].add(ReconnectPacer)
    silence_routine_lines()
