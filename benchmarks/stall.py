"""Shows that memory levels off under lasting overload: python -m benchmarks.stall [provider|keys]

`provider` slows pricing to 4.2 s a call under steady edits to ever new orders, then lets it
recover. `keys` offers millions of keys to the schedule with no worker.
"""

import argparse
import os
import sys
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.load import Request, send
from benchmarks.oracle import stale_count, wrong_totals
from orders.pricing.provider import TableProvider
from orders.pricing.rates import Rates
from orders.pricing.values import Figures, OrderInput
from recalc.policy import Policy
from tests.support.processes import Process
from tests.support.stack import Stack
from tests.support.waiting import wait_until

CALL_S = 4.2
SAMPLES = 10
# Memory has levelled off if it ends within this much of where it stood at 60% of the run.
LEVEL = 1.05
PRESSURE = ("touches", "overflowed", "swept", "computed", "retried", "parked")
ORDER = {"currency": "EUR", "lines": [{"quantity": 3, "unit_price": "9.99", "tax_rate": 19}]}

OFFER_KEYS = """
import sys, django
django.setup()
from recalc.engine.registry import jobs
for first in range(int(sys.argv[1]), int(sys.argv[2]), 500):
    jobs["totals"].backlog.touch(dict.fromkeys(range(first, first + 500), 1), 750, 5000)
"""


class SlowProvider(TableProvider):
    """Slow for as long as the file named by STALL_FILE exists."""

    remote = True
    batch_size = 24

    def price(self, order: OrderInput, rates: Rates) -> Figures:
        if Path(os.environ["STALL_FILE"]).exists():
            time.sleep(CALL_S)
        return super().price(order, rates)


def stall_provider(seconds: int, rate: int) -> list[str]:
    with Stack("postgresql", durable=True) as stack:
        stalled = stack.directory / "stalled"
        stalled.touch()
        stack.env["STALL_FILE"] = str(stalled)
        stack.env["ORDERS_PRICING_PROVIDER"] = "benchmarks.stall.SlowProvider"
        web, worker = stack.start_web(), stack.start_worker()
        statuses: Counter[int] = Counter()
        samples = []
        for number in range(1, SAMPLES + 1):
            edits = [Request("POST", "/api/orders", ORDER)] * (rate * seconds // SAMPLES)
            statuses += send(stack.url, edits, token=stack.token, rate=rate).statuses
            samples.append({"redis": _redis_mb(stack), "worker": _mb(worker), "web": _mb(web)})
            _show(f"{number * seconds // SAMPLES} s", stack, samples[-1])

        stalled.unlink()
        began, backlog = time.monotonic(), stale_count(stack)
        wait_until(lambda: not stale_count(stack), timeout=900, every=0.5)
        print(f"Answers: {dict(statuses)}. ", end="")
        print(f"{backlog:,} stale orders drained in {time.monotonic() - began:.0f} s.")
        breaches = [*_growing(samples), *wrong_totals(stack)]
        if statuses != {202: stack.sql("SELECT count(*) FROM orders_order")[0][0]}:
            breaches.append("An edit was refused or lost.")
        return breaches


def offer_keys(keys: int) -> list[str]:
    with Stack() as stack:
        samples = []
        step = keys // SAMPLES
        for first in range(0, keys, step):
            stack.spawn("offer", "-c", OFFER_KEYS, str(first), str(first + step)).wait(600)
            samples.append({"redis": _redis_mb(stack)})
            _show(f"{first + step:,} keys", stack, samples[-1])
        if _counters(stack)["overflowed"] != keys - Policy().capacity:
            return ["The counters do not account for every key."]
        return _growing(samples)


def _redis_mb(stack: Stack) -> float:
    return int(stack.redis.client.info("memory")["used_memory"]) / 1e6


def _mb(process: Process) -> float:
    total = 0
    for member in psutil.Process(process.pid), *process.children():
        with suppress(psutil.NoSuchProcess):
            total += member.memory_info().rss
    return total / 1e6


def _counters(stack: Stack) -> dict[str, int]:
    values = stack.redis.client.hmget("recalc:job:totals:counters", PRESSURE)
    return {name: int(value or 0) for name, value in zip(PRESSURE, values, strict=True)}


def _show(when: str, stack: Stack, memory: dict[str, float]) -> None:
    sizes = " ".join(f"{name}={megabytes:.1f}MB" for name, megabytes in memory.items())
    queues = (
        f"waiting={stack.redis.client.hlen('recalc:job:totals:waiting')} "
        f"broker={stack.redis.client.llen('recalc')}"
    )
    counters = " ".join(f"{name}={value}" for name, value in _counters(stack).items())
    print(f"{when}: {sizes} {queues} {counters}", flush=True)


def _growing(samples: Sequence[dict[str, float]]) -> list[str]:
    earlier, last = samples[SAMPLES * 6 // 10 - 1], samples[-1]
    return [f"{name} memory still grows." for name in last if last[name] > earlier[name] * LEVEL]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.stall", description=__doc__)
    parser.add_argument("part", nargs="?", choices=["provider", "keys"])
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--rate", type=int, default=60, help="new orders a second")
    parser.add_argument("--keys", type=int, default=5_000_000)
    options = parser.parse_args()
    breaches = []
    if options.part != "keys":
        breaches += stall_provider(options.seconds, options.rate)
    if options.part != "provider":
        breaches += offer_keys(options.keys)
    print(f"Breaches: {len(breaches)}", *breaches[:20], sep="\n")
    return 1 if breaches else 0


if __name__ == "__main__":
    sys.exit(main())
