"""Tells the operator of an exception that the engine has caught."""

import logging
import sys

logger = logging.getLogger("recalc")


def report_failure(job: str, key: object, error: Exception) -> None:
    report_error(f"{job} failed for the key {key}.", error, job=job, key=str(key))


def report_error(message: str, error: Exception, **tags: str) -> None:
    # Sentry, if the project uses it, makes no event of a log line by default since version 3.
    if sentry := sys.modules.get("sentry_sdk"):
        sentry.capture_exception(error, tags=tags, extras={"message": message})
    logger.error("%s", message, exc_info=error, extra=tags)
