"""Have the workers run failed rows again."""

from argparse import ArgumentParser
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError

from recalc.engine.flush import retry
from recalc.engine.registry import RegisteredJob
from recalc.management.subcommands import add_job_option, chosen_jobs


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("ids", nargs="*", metavar="ID", help="The default is every failed row.")
    add_job_option(parser)


def handle(command: BaseCommand, *, ids: list[str], job: str | None, **_: Any) -> None:
    jobs = chosen_jobs(job)
    if ids and len(jobs) > 1:
        raise CommandError("Say with --job which job these ids belong to.")
    for chosen in jobs:
        keys = _keys(chosen, ids) if ids else None
        retried = retry(chosen, keys)
        others = f", {len(keys) - retried:,} not failed" if keys and retried < len(keys) else ""
        command.stdout.write(f"{chosen.name}: {retried:,} sent for a retry{others}.")


def _keys(job: RegisteredJob, ids: list[str]) -> set[Any]:
    source = job.rows.source
    keys = set()
    for text in " ".join(ids).replace(",", " ").split():
        try:
            key = job.rows.parse_key(text)
        except ValidationError as error:
            raise CommandError(f"{text!r} is not an id. {error.messages[0]}") from None
        if not source._base_manager.filter(pk=key).exists():
            raise CommandError(f"There is no {source._meta.verbose_name} with the id {text}.")
        keys.add(key)
    return keys
