"""One look at everything, from which the metrics, the status and the dashboard are all drawn."""

import logging
from dataclasses import dataclass, field
from typing import Any

from django.db import DatabaseError, InterfaceError

from recalc.engine.registry import jobs
from recalc.monitor import audits, inbox  # noqa: F401 - these register their watchers
from recalc.monitor.backlog import StoredBacklog, read_stored
from recalc.monitor.counters import JOB_COUNTERS
from recalc.monitor.findings import Fact, Finding, Trouble, app_tally, watchers
from recalc.policy import Policy
from recalc.schedule.state import (
    Fleet,
    JobSchedule,
    last_refusal,
    read_eviction_policy,
    read_fleet,
    read_job,
)

logger = logging.getLogger("recalc")


@dataclass
class JobOverview:
    name: str
    policy: Policy
    # Each is `None` while its source is down.
    schedule: JobSchedule | None = None
    stored: StoredBacklog | None = None

    def as_json(self) -> dict[str, Any]:
        document: dict[str, Any] = {"capacity": self.policy.capacity}
        if schedule := self.schedule:
            counters = {name: schedule.counters[name] for name in JOB_COUNTERS}
            document |= schedule._asdict() | {"counters": counters}
        return document | (vars(self.stored) if self.stored else {})


@dataclass
class Overview:
    fleet: Fleet | None
    jobs: list[JobOverview]
    database_error: str = ""
    redis_refusal: str = ""
    eviction_policy: str | None = None
    findings: list[Finding] = field(default_factory=list)

    @property
    def facts(self) -> list[Fact]:
        return [finding for finding in self.findings if isinstance(finding, Fact)]


def look() -> Overview:
    """Never raises for Redis or the database being down."""
    for tally in app_tally, *(job.backlog.tally for job in jobs.values()):
        tally.send()
    overview = Overview(
        read_fleet(), [JobOverview(name, job.policy, read_job(name)) for name, job in jobs.items()]
    )
    if overview.fleet:
        overview.eviction_policy = read_eviction_policy()
    else:
        overview.redis_refusal = last_refusal()
    try:
        for job in overview.jobs:
            job.stored = read_stored(jobs[job.name])
    except (DatabaseError, InterfaceError) as error:
        overview.database_error = str(error).partition("\n")[0] or type(error).__name__
        return overview
    for watcher in watchers:
        try:
            overview.findings += watcher()
        except Exception:
            # Monitoring is needed most when something is broken.
            cause = f"The figures of {watcher.__module__} could not be read."
            logger.exception(cause)
            overview.findings.append(Trouble(cause, "The log has the error."))
    return overview
