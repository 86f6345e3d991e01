"""Run everything that waits, now and in this process. No worker or Redis is needed."""

from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from recalc.engine.flush import flush
from recalc.management.subcommands import add_job_option, chosen_jobs


def add_arguments(parser: ArgumentParser) -> None:
    add_job_option(parser)


def handle(command: BaseCommand, *, job: str | None, **_: Any) -> None:
    left = 0
    for chosen in chosen_jobs(job):
        counts = flush(chosen).counts
        command.stdout.write(
            f"{chosen.name}: {counts['settled']:,} settled, {counts['parked']:,} failed."
        )
        left += counts["retried"] + counts["deferred"]
    if left:
        raise CommandError(f"{left:,} could not be run now. `recalc status` says why.")
