"""Leads from a result to the Celery task that computed it."""

from celery import current_task

from recalc.policy import Policy
from recalc.worker import tasks


def current_task_id() -> str | None:
    """The id of the batch that is running, or `None` outside one, as in a web request."""
    return (
        current_task.request.id if current_task and current_task.name == tasks.batch.name else None
    )


def task_url(task_id: str | None) -> str:
    """Empty if there is no task, or no Flower."""
    flower = Policy.configured().flower_url
    return f"{flower.rstrip('/')}/task/{task_id}" if flower and task_id else ""
