"""Says why totals are not moving."""

from typing import NamedTuple

from django.conf import settings

from recalc.monitor import command_line, workers_running


class Outage(NamedTuple):
    cause: str
    fix: str
    command: str


def outage() -> Outage | None:
    running = workers_running()
    if running:
        return None
    if running is not None:
        return Outage("No worker is running.", "Start one with", command_line("celery worker"))
    cause = "Redis cannot be reached."
    if settings.REDIS_IS_PRIVATE:
        return Outage(cause, "Stop the service, and start all of it with", command_line("up"))
    fix = "Start the Redis at REDIS_URL. Meanwhile, price what waits with"
    return Outage(cause, fix, command_line("recalc flush"))
