"""Times how the default settings recover from a lost worker: python -m benchmarks.recovery"""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks import data
from benchmarks.oracle import stale_count, wrong_totals
from tests.support.processes import Process
from tests.support.stack import Stack
from tests.support.waiting import wait_until

ORDERS = 500
KILL_TARGET_S, STOP_TARGET_S = 20, 30


@contextmanager
def stuck_worker() -> Iterator[tuple[Stack, Process]]:
    """A worker that hangs in the middle of a full batch, beside one that would not."""
    with Stack("postgresql", durable=True) as stack:
        data.populate(stack, ORDERS, settled=False)
        stack.sql("UPDATE orders_order SET postal_code = 'gate'")
        gates = Path(stack.directory, "gates")
        gates.mkdir()
        hanging = {"ORDERS_PRICING_PROVIDER": "tests.support.faulty.Faulty", "GATES": str(gates)}
        stuck = stack.start_worker(env=hanging)
        wait_until(lambda: any(gates.iterdir()))
        stack.start_worker()
        yield stack, stuck
        wait_until(lambda: not stale_count(stack))
        if faults := wrong_totals(stack):
            raise SystemExit(faults[0])


def main() -> int:
    with stuck_worker() as (stack, worker):
        began = time.monotonic()
        worker.kill()
        wait_until(lambda: not stale_count(stack))
        settled_s = time.monotonic() - began
    print(f"kill -9: its {ORDERS} orders settled on another worker in {settled_s:.1f} s")

    with stuck_worker() as (stack, worker):
        began = time.monotonic()
        worker.signal(signal.SIGTERM)
        worker.wait()
        stopped_s = time.monotonic() - began
    print(f"SIGTERM: a worker with a hung batch stopped in {stopped_s:.1f} s")
    return int(settled_s > KILL_TARGET_S or stopped_s > STOP_TARGET_S)


if __name__ == "__main__":
    sys.exit(main())
