"""Mark the rows that have no result yet, for the workers to compute behind live edits."""

from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand
from tqdm import tqdm

from recalc.engine.backfill import backfill
from recalc.management.subcommands import add_job_option, chosen_jobs


def add_arguments(parser: ArgumentParser) -> None:
    add_job_option(parser)
    parser.add_argument(
        "--all",
        action="store_true",
        dest="everything",
        help="Mark every row that is not frozen, as after a change of formula.",
    )


def handle(command: BaseCommand, *, job: str | None, everything: bool, **_: Any) -> None:
    for chosen in chosen_jobs(job):
        marked = 0
        total = chosen.rows.source._base_manager.count()
        with tqdm(desc=chosen.name, total=total, unit=" rows", disable=None, leave=False) as bar:
            for seen, touched in backfill(chosen, everything=everything):
                marked += touched
                bar.update(seen)
        next_step = " The workers, or `recalc flush`, will compute them." if marked else ""
        command.stdout.write(f"{chosen.name}: {marked:,} marked.{next_step}")
