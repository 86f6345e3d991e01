import io
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError

from orders.files.export import CONTENT_TYPES, export_csv, export_xlsx
from orders.models import Order, Status
from orders.totals.state import in_state
from recalc import State
from recalc.management.base import DatabaseCommand, discard_output


class Command(DatabaseCommand):
    help = "Writes orders as CSV or XLSX, one row for each line, which import_orders reads back."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", nargs="?", type=Path, help="default: standard output")
        parser.add_argument("--status", choices=Status.values, help="only orders with this status")
        parser.add_argument(
            "--state",
            choices=[state.value for state in State],
            help="only orders whose totals are in this state",
        )
        parser.add_argument(
            "--format", choices=CONTENT_TYPES, help="default: xlsx for a file so named, or else csv"
        )
        parser.add_argument(
            "--bom",
            action="store_true",
            help="CSV for a spreadsheet: a byte-order mark, and apostrophes before codes like 007",
        )

    def handle(
        self, *, file: Path | None, status: str | None, state: str | None, bom: bool, **given: Any
    ) -> None:
        chosen = Order.objects.filter(status=status) if status else Order.objects.all()
        orders = in_state(chosen, State(state)) if state else chosen
        suffix = file.suffix.lower() if file else ""
        if suffix in {".xls", ".ods"}:
            raise CommandError("Give a name that ends in .xlsx or .csv.")
        typed = given["format"] == "xlsx" if given["format"] else suffix == ".xlsx"
        text = export_csv(orders, for_spreadsheet=bom)
        if file:
            _save(export_xlsx(orders) if typed else map(str.encode, text), file)
        elif not typed:
            if isinstance(sys.stdout, io.TextIOWrapper):
                sys.stdout.reconfigure(encoding="utf-8", newline="")
            self._print(text, partial(self.stdout.write, ending=""))
        elif sys.stdout.isatty():
            raise CommandError("A workbook is not text. Give a file's name, such as orders.xlsx.")
        else:
            self._print(export_xlsx(orders), sys.stdout.buffer.write)

    def _print(self, pieces: Iterable[Any], write: Callable[[Any], object]) -> None:
        try:
            for piece in pieces:
                write(piece)
            self.stdout.flush()
        except BrokenPipeError:
            raise
        except OSError as error:
            discard_output()
            raise CommandError(f"Cannot write the export: {error.strerror}.") from None


def _save(pieces: Iterable[bytes], file: Path) -> None:
    try:
        with file.open("xb") as output:
            try:
                output.writelines(pieces)
                output.flush()
            except BaseException:
                file.unlink()  # half an export would pass for a whole one
                raise
    except OSError as error:
        raise CommandError(f"Cannot write {file}: {error.strerror}.") from None
