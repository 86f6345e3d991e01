import time
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

import recalc
from orders.demo.bursts import Demo, NotSettledError
from orders.errors import OrderNotFoundError
from orders.models import Totals
from orders.pricing.money import format_amount
from recalc.monitor import database_state, workers_running

BURST_EDITS = 40
ORDERS = 40
REPORT_EVERY_S = 5
START_THE_STACK = (
    "Start the stack with `./run` or `manage.py up`, and run this in a second terminal "
    "with the same DATA_DIR, DATABASE_URL and REDIS_URL."
)


class Command(BaseCommand):
    help = "Plays bursts of edits against the running stack, on sample orders of its own."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--seconds", type=int, default=40, help="How long to play (40).")
        parser.add_argument(
            "--keep",
            action="store_true",
            help="Leave the orders. The admin's action for sample orders removes them.",
        )

    def handle(self, *args: Any, seconds: int, keep: bool, **options: Any) -> None:
        if seconds < 0:
            raise CommandError("--seconds cannot be negative.")
        if fault := _why_not_running():
            raise CommandError(f"{fault} {START_THE_STACK}")
        demo = Demo()
        try:
            self._one_burst(demo)
            if seconds:
                self._many_bursts(demo, seconds)
        except KeyboardInterrupt:
            self.stdout.write("\nStopped.")
        except NotSettledError:
            raise CommandError("The workers did not catch up. `recalc status` says why.") from None
        except (recalc.BacklogFullError, recalc.FrozenError, OrderNotFoundError) as error:
            raise CommandError(f"An edit was refused, so the demo stops: {error}") from None
        finally:
            if not keep:
                demo.remove()
            fate = "are kept as samples" if keep else "have been removed"
            self.stdout.write(f"The orders {demo.prefix}-* {fate}.")

    def _one_burst(self, demo: Demo) -> None:
        self.stdout.write("Watch this in the admin, under Recalculation > Dashboard.\n\n")
        self.stdout.write(f"One order, edited {BURST_EDITS} times in a row:")
        order_id = demo.add_order()
        for _ in range(BURST_EDITS):
            demo.edit(order_id)
        last_edit = time.monotonic()
        demo.wait_until_settled()
        delay = time.monotonic() - last_edit
        totals = Totals.objects.get(pk=order_id)
        total = f"{format_amount(totals.total or 0, totals.currency)} {totals.currency}"
        self.stdout.write(f"  {_score(demo)}. The total was {total} after {delay:.2f} s.\n\n")

    def _many_bursts(self, demo: Demo, seconds: int) -> None:
        self.stdout.write(f"{ORDERS} orders, edited in bursts for {seconds} s (Ctrl-C stops):")
        for _ in range(ORDERS - 1):
            demo.add_order()
        for second in demo.play(seconds):
            if second % REPORT_EVERY_S == 0:
                self.stdout.write(f"  {second:>3} s  {_score(demo)}")
        demo.wait_until_settled()
        self.stdout.write(self.style.SUCCESS(f"All settled: {_score(demo)}."))


def _score(demo: Demo) -> str:
    runs = demo.recalculations()
    return f"{demo.edits:,} edits, {runs:,} recalculation{'' if runs == 1 else 's'}"


def _why_not_running() -> str:
    if (database := database_state()) != "up":
        return f"The database is {database}."
    faults = {None: "Redis is not running.", False: "No worker is running.", True: ""}
    return faults[workers_running()]
