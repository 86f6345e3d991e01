"""A batch logs one line of its own, so Celery's two for each of our tasks are only noise."""

import logging

from recalc.worker import tasks


def silence_routine_lines() -> None:
    for name in "celery.worker.strategy", "celery.app.trace":
        logging.getLogger(name).addFilter(_is_news)


def _is_news(record: logging.LogRecord) -> bool:
    """Failures stay, and so does every line about the app's other tasks."""
    task = getattr(record, "data", {}).get("name")
    return record.levelno > logging.INFO or task not in (tasks.batch.name, tasks.chore.name)
