"""What runs inside `celery worker`."""

from celery import Celery

from recalc.worker import tasks
from recalc.worker.bootstep import DispatcherStep
from recalc.worker.logs import silence_routine_lines

__all__ = ["install", "tasks"]


def install(app: Celery) -> None:
    """Make each of the app's workers dispatch, sweep and run the registered jobs and chores."""
    app.steps["worker"].add(DispatcherStep)
    silence_routine_lines()
