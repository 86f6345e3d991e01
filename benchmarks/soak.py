"""Shows that bursts with long pauses leave nothing behind: python -m benchmarks.soak

Each pause outlasts the 30 s after which the web server retires its idle threads.
"""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import psutil

from benchmarks.load import Request, send
from benchmarks.oracle import stale_count, wrong_totals
from benchmarks.stall import LEVEL, ORDER
from recalc.policy import Policy
from tests.support.processes import Process
from tests.support.stack import Stack
from tests.support.waiting import wait_until

PAUSE_S = 35
EDITS = 300
# A burst may happen to use a few threads more than any before it.
SPARE = 4

Sample = dict[str, float]


def soak(minutes: float) -> list[str]:
    with Stack("postgresql", durable=True) as stack:
        web, worker = stack.start_web(), stack.start_worker()
        statuses: Counter[int] = Counter()
        samples = []
        began = time.monotonic()
        while (elapsed := time.monotonic() - began) < minutes * 60:
            burst = [Request("POST", "/api/orders", ORDER)] * EDITS
            statuses += send(stack.url, burst, token=stack.token).statuses
            wait_until(lambda: not stale_count(stack), every=0.5)
            samples.append(_connections(stack) | _usage("web", web) | _usage("worker", worker))
            figures = ", ".join(f"{name} {value:.0f}" for name, value in samples[-1].items())
            print(f"{elapsed:.0f} s: {figures}", flush=True)
            time.sleep(PAUSE_S)

        print(f"Answers to {len(samples)} bursts: {dict(statuses)}")
        breaches = [*_growing(samples), *wrong_totals(stack)]
        most = Policy().web_threads + len(worker.children())
        if any(sample["database connections"] > most for sample in samples):
            breaches.append(f"There were more than {most} database connections.")
        if statuses != {202: stack.sql("SELECT count(*) FROM orders_order")[0][0]}:
            breaches.append("An edit was refused or lost.")
        return breaches


def _connections(stack: Stack) -> Sample:
    others = "backend_type = 'client backend' AND pid <> pg_backend_pid()"
    [(database,)] = stack.sql(f"SELECT count(*) FROM pg_stat_activity WHERE {others}")
    redis = stack.redis.client.info("clients")["connected_clients"]
    return {"database connections": database, "Redis connections": redis}


def _usage(name: str, process: Process) -> Sample:
    threads = files = resident = 0
    for member in psutil.Process(process.pid), *process.children():
        with suppress(psutil.NoSuchProcess):
            threads += member.num_threads()
            files += member.num_fds()
            resident += member.memory_info().rss
    return {f"{name} threads": threads, f"{name} files": files, f"{name} MB": resident / 1e6}


def _growing(samples: Sequence[Sample]) -> list[str]:
    """Compares the peak of the second half with that of the first."""
    half = len(samples) // 2
    breaches = []
    for name in samples[0]:
        early, late = (max(one[name] for one in part) for part in (samples[:half], samples[half:]))
        print(f"Peak of {name}: {early:.0f} in the first half, {late:.0f} in the second")
        if late > (early * LEVEL if name.endswith("MB") else early + SPARE):
            breaches.append(f"Still growing: {name}.")
    return breaches


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=20, help="at least 2")
    minutes = parser.parse_args().minutes
    if minutes < 2:
        parser.error("--minutes must be at least 2.")
    breaches = soak(minutes)
    print(f"Breaches: {len(breaches)}", *breaches[:20], sep="\n")
    return 1 if breaches else 0


if __name__ == "__main__":
    sys.exit(main())
