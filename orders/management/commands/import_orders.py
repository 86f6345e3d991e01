from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from django import forms
from django.core.management.base import CommandError
from tqdm import tqdm

from orders.files.importer import Progress, import_file
from orders.files.options import Options, OptionsForm, flag
from orders.files.problems import FileRefusedError
from recalc.management.base import DatabaseCommand

REPEATABLE = {"column": "FIELD=HEADER", "alias": "FROM=TO"}
RESUME = "Run the same command again to resume."


class Command(DatabaseCommand):
    help = "Imports orders from a CSV or XLSX file with one row for each order line."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        for name, field in OptionsForm.base_fields.items():
            kind: dict[str, Any] = {}
            if name in REPEATABLE:
                kind = {"action": "append", "default": [], "metavar": REPEATABLE[name]}
            elif isinstance(field, forms.BooleanField):
                kind = {"action": "store_true"}
            elif isinstance(field, forms.ChoiceField):
                kind = {"choices": [value for value, _ in cast(Any, field.choices) if value]}
            parser.add_argument(flag(name), help=str(field.help_text), **kind)
        parser.add_argument("--dry-run", action="store_true", help="Check, and save nothing.")

    def handle(self, *, file: Path, dry_run: bool, verbosity: int, **given: Any) -> None:
        options, path = _options(given), Path(file)
        if not path.is_file():
            raise CommandError(
                f"{path} is not a file." if path.exists() else f"There is no {path}."
            )
        try:
            with (
                path.open("rb") as source,
                _progress_bar(shown=verbosity > 0) as progress,
            ):
                report = import_file(
                    source, options, actor="import_orders", dry_run=dry_run, progress=progress
                )
        except FileRefusedError as error:
            raise CommandError(f"Nothing was imported.\n{error}") from None
        except OSError as error:
            raise CommandError(f"Cannot read {path}: {error.strerror}.") from None
        except KeyboardInterrupt:
            raise CommandError(f"Interrupted. {RESUME}", returncode=130) from None
        summary = report.summary()
        self.stdout.write(f"Dry run, nothing saved: {summary}." if dry_run else f"{summary}.")
        if not dry_run and (report.counts["created"] or report.counts["updated"]):
            self.stdout.write("Workers compute open orders' totals. See `recalc status`.")
        for line in *report.notes(), *report.problems:
            self.stdout.write(str(line))
        if report.stopped:
            raise CommandError(f"{report.stopped}\n{RESUME}")


def _options(given: dict[str, Any]) -> Options:
    form = OptionsForm(given | {name: "\n".join(given[name]) for name in REPEATABLE})
    if not form.is_valid():
        faults = (f"{flag(name)}: {errors[0]}" for name, errors in form.errors.items())
        raise CommandError("\n".join(faults))
    return form.options()


@contextmanager
def _progress_bar(*, shown: bool) -> Iterator[Progress]:
    shape = "{desc:8} {percentage:3.0f}% {bar} {remaining} left"
    # `None` shows the bar on a terminal only.
    disable = None if shown else True
    # Left to itself, tqdm learns its step from the bytes read, and then never redraws for rows.
    with tqdm(total=1, miniters=1, bar_format=shape, leave=False, disable=disable) as bar:
        passes = []

        def advance(name: str, done: int, total: int) -> None:
            if name not in passes:
                passes.append(name)
                bar.set_description_str(name, refresh=False)
                bar.reset(total)
            bar.update(done - bar.n)

        yield advance
