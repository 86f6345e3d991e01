"""Turns an overview into causes and next steps, the root cause first."""

from collections.abc import Iterator
from dataclasses import replace

from recalc.monitor.findings import STUCK_S, Rows, Trouble
from recalc.monitor.overview import JobOverview, Overview
from recalc.monitor.words import duration, rows

# Words in Redis's refusal, what they mean, and the next step. The last fits any refusal.
REFUSALS = (
    ("maxmemory", "Redis is full", "Raise its maxmemory, or delete what else fills it."),
    (
        "read only replica",
        "Redis is a read-only replica",
        "Promote it, or point the URL at the primary or at the Sentinels.",
    ),
    ("password", "Redis refuses the login", "Correct the user and password in its URL."),
    ("authenticat", "Redis asks for a login", "Put the password in its URL."),
    (
        "",
        "Redis refuses the engine's scripts",
        "Use one that takes writes and runs Lua scripts with no keys. Serverless ones do not.",
    ),
)


def troubles(overview: Overview) -> list[Trouble]:
    waiting = [Rows(job.name, "pending") for job in overview.jobs if job.stored]
    return [
        *(replace(trouble, links=waiting) for trouble in _of_services(overview)),
        *(finding for finding in overview.findings if isinstance(finding, Trouble)),
        *(trouble for job in overview.jobs for trouble in _of_job(job, overview)),
    ]


def _of_services(overview: Overview) -> Iterator[Trouble]:
    if overview.database_error:
        yield Trouble(
            f"The database cannot be read: {overview.database_error}",
            "Check that it is running and reachable, and that `migrate` has been run.",
            failing=True,
        )
    if overview.eviction_policy:
        yield Trouble(
            f"Redis evicts keys when it is full ({overview.eviction_policy}), which delays work.",
            "Set its maxmemory-policy to noeviction, and keep caches in another Redis.",
        )
    if refusal := overview.redis_refusal:
        cause, step = next(meaning for words, *meaning in REFUSALS if words in refusal.lower())
        yield Trouble(
            f"{cause}. Edits are still saved, but nothing is recalculated. It says: {refusal}.",
            f"{step} The workers then catch up.",
        )
    elif overview.fleet is None:
        yield Trouble(
            "Redis is down. Edits are still saved, but nothing is recalculated.",
            "Start Redis, or correct its URL; the workers then catch up. "
            "Meanwhile `recalc flush` runs what waits.",
        )
    elif not overview.fleet.workers:
        yield Trouble(
            "No worker is running. Edits are still saved, but nothing is recalculated.",
            "Start a Celery worker. Meanwhile `recalc flush` runs what waits.",
        )


def _of_job(job: JobOverview, overview: Overview) -> Iterator[Trouble]:
    if job.schedule and job.schedule.pending >= job.policy.capacity:
        effect = "are refused" if job.policy.when_full == "reject" else "are slower"
        yield Trouble(
            f"The backlog of {job.name} is full, so edits of other rows {effect}.",
            "Add workers, or raise RECALC_CAPACITY.",
            links=[Rows(job.name, "pending")],
        )
    if not (stored := job.stored):
        return
    live, bulk = stored.live, stored.bulk
    if retrying := live.retrying + bulk.retrying:
        yield Trouble(
            f"Rows of {job.name} awaiting a retry: {rows(retrying)}. "
            f"{live.retry_cause or bulk.retry_cause}",
            "They are retried until the cause is gone.",
            links=[Rows(job.name, "retrying")],
        )
    # A job with a long window is not stuck for keeping to it.
    if live.oldest_s > max(STUCK_S, 2 * job.policy.max_wait_ms / 1000):
        explained = live.retrying or not (overview.fleet and overview.fleet.workers)
        yield Trouble(
            f"A live edit has waited {duration(live.oldest_s)} for {job.name}.",
            "Fix the cause named above."
            if explained
            else "The workers are behind or failing: read their log, and add workers if all "
            "slots are busy.",
            failing=True,
            links=[Rows(job.name, "pending")],
        )
    if stored.parked:
        yield Trouble(
            f"Failed rows of {job.name}: {rows(stored.parked)}. "
            f"The commonest cause: {stored.parked_causes[0].message}",
            "Fix the cause. If that does not settle them, run `recalc retry`.",
            links=[Rows(job.name, "failed")],
        )
