"""One module for each subcommand of `manage.py recalc`, which is named after it.

The module's docstring is the help. It defines `add_arguments(parser)`, and `handle(command,
**options)`, which writes to `command.stdout` and raises `CommandError` to fail.
"""

from argparse import ArgumentParser

from recalc.engine.registry import RegisteredJob, jobs


def add_job_option(parser: ArgumentParser) -> None:
    parser.add_argument("--job", choices=sorted(jobs), help="Only this job. The default is all.")


def chosen_jobs(name: str | None) -> list[RegisteredJob]:
    return [jobs[name]] if name else list(jobs.values())
