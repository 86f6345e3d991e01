import io
import os
import sys
from argparse import ArgumentParser
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError

from orders.files.export import export_csv
from orders.models import Order, Status
from orders.totals.state import in_state
from recalc import State
from recalc.management.base import DatabaseCommand


class Command(DatabaseCommand):
    help = "Writes orders as CSV, one row for each line, in a form that import_orders reads back."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", nargs="?", type=Path, help="default: standard output")
        parser.add_argument("--status", choices=Status.values, help="only orders with this status")
        parser.add_argument(
            "--state",
            choices=[state.value for state in State],
            help="only orders whose totals are in this state",
        )
        parser.add_argument(
            "--bom", action="store_true", help="start with the byte-order mark that Excel needs"
        )

    def handle(
        self, *, file: Path | None, status: str | None, state: str | None, bom: bool, **_: Any
    ) -> None:
        orders = Order.objects.filter(status=status) if status else Order.objects.all()
        pieces = export_csv(in_state(orders, State(state)) if state else orders)
        encoding = "utf-8-sig" if bom else "utf-8"
        if file is None:
            self._print(pieces, encoding)
            return
        if file.suffix.lower() in {".xlsx", ".xls"}:
            raise CommandError("Orders are exported as CSV. Give a name that ends in .csv.")
        try:
            with file.open("x", encoding=encoding, newline="") as output:
                try:
                    output.writelines(pieces)
                    output.flush()
                except BaseException:
                    file.unlink()  # half an export would pass for a whole one
                    raise
        except OSError as error:
            raise CommandError(f"Cannot write {file}: {error.strerror}.") from None

    def _print(self, pieces: Iterable[str], encoding: str) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding=encoding, newline="")
        try:
            for piece in pieces:
                self.stdout.write(piece, ending="")
            self.stdout.flush()
        except OSError as error:
            # Or Python would fail again, as it flushes on exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if isinstance(error, BrokenPipeError):  # the reader, such as `head`, has had enough
                raise SystemExit(1) from None
            raise CommandError(f"Cannot write the export: {error.strerror}.") from None
