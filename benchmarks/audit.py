"""Audit a small and a large table on PostgreSQL: findings, speed, memory and live edits' delay.

python -m benchmarks.audit [--small LINES] [--large LINES]
"""

import argparse
import json
import multiprocessing
import random
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

from benchmarks import data
from benchmarks.arena import Arena
from benchmarks.load import Request, percentile, send
from benchmarks.results import figure, table
from recalc.policy import Policy
from tests.support.processes import Process
from tests.support.waiting import wait_until

LINES_PER_ORDER = 10
PLANTED = 100
EDITS_PER_SECOND = 20
WORKER_SLOTS = 4
# Background work leaves one slot to live edits.
PROCESSES = WORKER_SLOTS - 1
UNFINISHED = "SELECT count(*) FROM recalc_auditrun WHERE finished_at IS NULL"


class Measured(NamedTuple):
    lines: int
    exact: bool
    seconds: float
    bare_seconds: float
    peak_mb: float
    step_seconds: dict[str, float]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.audit", description=__doc__)
    parser.add_argument("--small", type=int, default=1_000_000, help="lines; default: %(default)s")
    parser.add_argument("--large", type=int, default=10_000_000, help="lines; default: %(default)s")
    parser.add_argument("--seconds", type=float, default=15, help="of each run of live edits")
    given = parser.parse_args()
    small_orders, large_orders = given.small // LINES_PER_ORDER, given.large // LINES_PER_ORDER
    if not max(PLANTED, 2 * EDITS_PER_SECOND * given.seconds) <= small_orders < large_orders:
        parser.error("--small is too small for these edits, or is not less than --large")

    with Arena(small_orders) as arena:
        arena.env["RECALC_AUDIT_AT"] = "off"
        small = measure(arena, small_orders)
        data.populate(arena, large_orders - small_orders, settled=True)
        large = measure(arena, large_orders)
        idle, busy = live_delays(arena, given.seconds)

    verdicts = _verdicts(small, large, idle, busy)
    print(f"\n{_figures(small, large)}\n")
    rows = ([*cells, "met" if met else "**missed**"] for *cells, met in verdicts)
    print(table(["Measure", "Target", "Seen", "Verdict"], rows))
    raise SystemExit(not all(met for *_, met in verdicts))


def measure(arena: Arena, orders: int) -> Measured:
    print(f"Auditing {orders * LINES_PER_ORDER:,} lines.", flush=True)
    planted = plant_drift(arena, orders)
    with arena.turn():
        worker = _start_worker(arena)
        command = arena.spawn("audit", "manage.py", "recalc", "audit", "--repair", "--json")
        peak = 0
        while command.returncode is None:
            peak = max(peak, _resident_bytes(worker) + _resident_bytes(command))
            time.sleep(0.25)
        if command.returncode or "itself" in command.log:
            raise SystemExit(f"The workers did not finish the audit:\n{command.log[:2000]}")
        [run] = json.loads(command.log[command.log.index("{\n") :])["runs"]
        events = sorted(key for (key,) in arena.sql("SELECT order_id FROM orders_event"))
    found = sorted(int(finding["key"]) for finding in run["findings"])
    exact = found == events == planted and (run["checked"], run["drifted"]) == (orders, PLANTED)

    code = f"from benchmarks.audit import bare_loop; bare_loop({orders})"
    bare = float(arena.manage("shell", "--verbosity=0", "--command", code).stdout)
    lines = orders * LINES_PER_ORDER
    return Measured(lines, exact, run["seconds"], bare, peak / 2**20, run["step_seconds"])


def plant_drift(arena: Arena, orders: int) -> list[int]:
    """With raw SQL, change some orders' lines and others' totals, the first and last included."""
    ids = sorted([1, *random.Random(orders).sample(range(2, orders), PLANTED - 2), orders])
    raise_prices = "UPDATE orders_line SET unit_price = unit_price + 1 WHERE order_id = ANY(%s)"
    arena.sql(raise_prices, ids[::2])
    arena.sql("UPDATE orders_totals SET total = total + 1 WHERE order_id = ANY(%s)", ids[1::2])
    return ids


def bare_loop(orders: int) -> None:
    """Print how long as many processes take only to read and price the same orders."""
    ids, size = range(1, orders + 1), Policy().batch_size
    batches = [ids[start : start + size] for start in range(0, orders, size)]
    with multiprocessing.get_context("fork").Pool(PROCESSES, _price, [ids[:1]]) as pool:
        pool.map(_price, [ids[:1]] * PROCESSES)
        started = time.monotonic()
        priced = sum(pool.imap_unordered(_price, batches))
        seconds = time.monotonic() - started
    assert priced == orders
    print(seconds)


def _price(ids: range) -> int:
    from orders.totals.job import totals_job

    return len([totals_job.compute(order) for order in totals_job.load(ids).values()])


def live_delays(arena: Arena, seconds: float) -> tuple[float, float]:
    """The p99 delay past the quiet window, when idle and then while an audit runs."""
    count = round(EDITS_PER_SECOND * seconds)
    with arena.turn():
        _start_worker(arena)
        arena.start_web()
        _edit(arena, arena.ids[:EDITS_PER_SECOND])  # Warms up each process.
        idle = _edit(arena, arena.ids[:count])
        # One audit after another, since a small table's would end before the edits do.
        code = (
            "from django.core.management import call_command\n"
            "while True: call_command('recalc', 'audit')"
        )
        audits = arena.spawn("audits", "manage.py", "shell", "--command", code)
        wait_until(lambda: arena.value(UNFINISHED), what="an audit to start")
        busy = _edit(arena, arena.ids[count : 2 * count])
        if audits.returncode is not None:
            raise SystemExit(f"The audit stopped during the edits:\n{audits.log}")
    return idle, busy


def _edit(arena: Arena, ids: range) -> float:
    edits = list(arena.bursts(ids, 1))
    requests = (
        Request(
            "PATCH", f"/api/orders/{order}/lines", {"update": [{"id": line, "quantity": amount}]}
        )
        for order, line, amount in edits
    )
    run = send(arena.url, requests, token=arena.token, rate=EDITS_PER_SECOND)
    if len(run.accepted) != len(edits):
        raise SystemExit(f"Edits were refused: {run.statuses}")
    stale = f"generation > settled_generation AND order_id {data.between(ids)}"
    wait_until(lambda: not arena.value(f"SELECT count(*) FROM orders_totals WHERE {stale}"))
    edited = arena.commit_times("orders_line", "id", (edit.line_id for edit in edits))
    settled = arena.commit_times("orders_totals", "order_id", ids)
    delays = [(settled[edit.order_id] - edited[edit.line_id]) * 1000 for edit in edits]
    return percentile(delays, 99) - Policy().quiet_ms


def _start_worker(arena: Arena) -> Process:
    # Each turn's processes append to the logs of the turn before.
    for log in arena.directory.glob("*.log"):
        log.unlink()
    return arena.start_worker(f"--concurrency={WORKER_SLOTS}")


def _resident_bytes(process: Process) -> int:
    with suppress(psutil.NoSuchProcess):
        members = psutil.Process(process.pid), *process.children()
        return sum(member.memory_info().rss for member in members)
    return 0


def _figures(*sizes: Measured) -> str:
    columns = [
        {
            "Audit, s": size.seconds,
            f"Bare loop on {PROCESSES} processes, s": size.bare_seconds,
            "Audit, µs a line": size.seconds * 1e6 / size.lines,
            "Peak resident memory of worker and command, MB": size.peak_mb,
            **{f"{step}, s over all processes": spent for step, spent in size.step_seconds.items()},
        }
        for size in sizes
    ]
    rows = ([name, *(figure(column[name]) for column in columns)] for name in columns[0])
    return table(["Measure", *(f"{size.lines:,} lines" for size in sizes)], rows)


def _verdicts(
    small: Measured, large: Measured, idle: float, busy: float
) -> list[tuple[str, str, str, bool]]:
    exact, speed = small.exact and large.exact, large.bare_seconds / large.seconds
    pace = (large.seconds / large.lines) / (small.seconds / small.lines)
    memory, allowed = large.peak_mb / small.peak_mb, max(2 * idle, 250)
    return [
        (f"Findings and events are the {PLANTED} planted", "yes", "yes" if exact else "no", exact),
        ("Speed against the bare loop", "at least 0.5×", f"{speed:.2f}×", speed >= 0.5),
        ("Time a line, large against small", "at most 1.2×", f"{pace:.2f}×", pace <= 1.2),
        ("Peak memory, large against small", "at most 1.2×", f"{memory:.2f}×", memory <= 1.2),
        (
            f"Live edits' p99 delay during an audit ({idle:.0f} ms idle)",
            f"at most {allowed:.0f} ms",
            f"{busy:.0f} ms",
            busy <= allowed,
        ),
    ]


if __name__ == "__main__":
    main()
