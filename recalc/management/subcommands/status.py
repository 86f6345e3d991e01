"""Show the backlog, and any trouble with its next step. Exits 1 when live edits are stuck."""

from argparse import ArgumentParser
from collections.abc import Iterator
from typing import Any

import orjson
from django.core.management import BaseCommand, CommandError

from recalc.monitor.diagnosis import troubles
from recalc.monitor.overview import JobOverview, Overview, look
from recalc.monitor.words import duration, printable, rows

MAX_LABEL_WIDTH = 32


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="Print one JSON object.")


def handle(command: BaseCommand, *, json: bool, **_: Any) -> None:
    overview = look()
    found = troubles(overview)
    healthy = not any(trouble.failing for trouble in found)
    if json:
        told = [{k: v for k, v in vars(each).items() if k != "links"} for each in found]
        document = {"healthy": healthy, **_as_json(overview), "troubles": told}
        command.stdout.write(orjson.dumps(document, option=orjson.OPT_INDENT_2).decode())
    else:
        lines = list(_lines(overview))
        width = min(max(len(label) for label, _ in lines), MAX_LABEL_WIDTH)
        for label, text in lines:
            command.stdout.write(printable(f"{label:<{width}}  {text}").rstrip())
        for trouble in found:
            command.stdout.write(command.style.WARNING(f"\n! {printable(trouble.cause)}"))
            command.stdout.write(f"  {trouble.next_step}")
    if not healthy:
        raise CommandError("Edits are not being recalculated.")


def _lines(overview: Overview) -> Iterator[tuple[str, str]]:
    fleet = overview.fleet
    yield "Database", "down" if overview.database_error else "up"
    yield "Redis", "up" if fleet else "down"
    if fleet:
        yield "Workers", f"{fleet.workers}, with {fleet.busy} of {fleet.slots} slots busy"
    for fact in overview.facts:
        yield fact.label, fact.text
    for job in overview.jobs:
        yield "", ""
        yield f"Job {job.name}", ""
        yield from ((f"  {label}", text) for label, text in _job_lines(job))


def _job_lines(job: JobOverview) -> Iterator[tuple[str, str]]:
    if schedule := job.schedule:
        counts = schedule.counters
        yield "In Redis", f"{schedule.pending:,} waiting, of at most {job.policy.capacity:,}"
        yield "Batches", f"{schedule.running} running, {schedule.queued} in the broker"
        yield "So far", f"{counts['touches']:,} touches, {counts['computed']:,} computed"
    if stored := job.stored:
        for name, lane in ("Live edits", stored.live), ("Bulk work", stored.bulk):
            oldest = f", the oldest for {duration(lane.oldest_s)}" if lane.stale else ""
            yield name, f"{rows(lane.stale)} pending{oldest}"
        yield "Failed", rows(stored.parked)
        for cause in stored.parked_causes:
            yield "", f"{rows(cause.count)} × {cause.message} (such as id {cause.example})"


def _as_json(overview: Overview) -> dict[str, Any]:
    return {
        "database_up": not overview.database_error,
        "redis_up": overview.fleet is not None,
        "workers": overview.fleet and overview.fleet.workers,
        "slots": overview.fleet and overview.fleet.slots,
        "jobs": {job.name: job.as_json() for job in overview.jobs},
        "facts": {fact.label: fact.text for fact in overview.facts},
    }
