"""The delay from the end of an order's quiet window to the commit of its totals.

Each order is edited once, with one UPDATE and the contestant's own scheduling call, so that the
queue is measured and not the web framework. Both ends of a delay are PostgreSQL's commit times.
"""

import json
import random
from copy import copy
from statistics import median
from typing import NamedTuple

from benchmarks.arena import Arena
from benchmarks.contestants import Contestant
from benchmarks.load import percentile
from benchmarks.measures import Options
from benchmarks.programs import QUIET_MS
from benchmarks.results import OURS, Row, Target, figure

PEERS = ("bullmq", "recipe")
ORDERS = 30_000
SECONDS = 4
IDLE_RATE = 25
# A run lasts until it has this many delays, so that its p99 is not just its worst.
LEAST_SAMPLES = 1000
# Shares of the best peer's highest rate, and the most that our p99 should be of its p99 there.
LOADS = {0.5: 1.0, 0.9: 0.5}
WARM_UP_S, LEAST_WARM_UP_RATE = 1, 50
FIRST_RATE, REFINEMENTS = 200, 4
# A rate is sustained if the edits keep up, and the last quarter waits no longer than the first.
LEAST_PACE, MOST_GROWTH_MS = 0.95, 50


class Trial(NamedTuple):
    delays_ms: list[float]
    # The share of the asked rate at which the edits were in fact committed.
    pace: float

    @property
    def sustained(self) -> bool:
        quarter = max(1, len(self.delays_ms) // 4)
        growth = median(self.delays_ms[-quarter:]) - median(self.delays_ms[:quarter])
        return self.pace >= LEAST_PACE and growth <= MOST_GROWTH_MS


def trial(arena: Arena, contestant: Contestant, rate: float, seconds: float) -> Trial:
    """Edit distinct orders at seeded, random moments. The workers must be running."""
    warm_up = _moments(max(rate, LEAST_WARM_UP_RATE), 0, WARM_UP_S)
    moments = warm_up + _moments(rate, WARM_UP_S, seconds)
    if len(moments) > len(arena.ids):
        raise SystemExit(f"{rate:g} orders a second need --orders={len(moments)} or more.")
    edits = list(arena.bursts(arena.ids[: len(moments)], 1))
    plan = arena.directory / "plan.json"
    plan.write_text(json.dumps([(at, *edit) for at, edit in zip(moments, edits, strict=True)]))
    events = arena.value("SELECT count(*) FROM orders_event")
    contestant.drive(arena, "edit", plan)
    arena.await_events(events + len(edits))
    arena.await_edits(edits, contestant.name)

    timed = edits[len(warm_up) :]
    edited = arena.commit_times("orders_line", "id", (edit.line_id for edit in timed))
    settled = arena.commit_times("orders_totals", "order_id", (edit.order_id for edit in timed))
    delays = [(settled[one.order_id] - edited[one.line_id]) * 1000 - QUIET_MS for one in timed]
    took = max(edited.values()) - min(edited.values())
    return Trial(delays, (moments[-1] - moments[len(warm_up)]) / took)


def highest_rate(arena: Arena, peer: Contestant, seconds: float) -> float:
    """Double the rate until the peer falls behind, then halve the gap a few times."""

    def sustains(rate: float) -> bool:
        result = trial(arena, peer, rate, seconds)
        outcome = "sustains" if result.sustained else "falls behind at"
        seen = f"edits at {result.pace:.0%}, median delay {median(result.delays_ms):.0f} ms"
        print(f"  {peer.name} {outcome} {rate:g} a second ({seen})", flush=True)
        return result.sustained

    with arena.turn():
        peer.start_workers(arena)
        low, high = 0.0, float(FIRST_RATE)
        while sustains(high):
            low, high = high, high * 2
        for _ in range(REFINEMENTS):
            middle = (low + high) / 2
            low, high = (middle, high) if sustains(middle) else (low, middle)
    return low


def under_load(options: Options) -> list[Row]:
    seconds, rate = options.seconds or SECONDS, options.rate
    contestants = _debouncers(options)
    peers = [one for one in contestants if one.is_peer]
    with Arena(options.orders or ORDERS) as arena:
        notes = []
        if not rate:
            highest = {peer.name: highest_rate(arena, peer, seconds) for peer in peers}
            if not (rate := max(highest.values(), default=0)):
                raise SystemExit("No peer ran, or sustained any rate. Choose one with --rate.")
            peers = [peer for peer in peers if highest[peer.name] == rate]
            contestants = [one for one in contestants if one in peers or not one.is_peer]
            rates = ", ".join(f"{name} {figure(value)}" for name, value in highest.items())
            notes.append(f"The highest sustained rates, in distinct orders a second: {rates}.")
        names = tuple(peer.name for peer in peers) or PEERS
        loads = {1.0: 1.0} if options.rate else LOADS
        rows = [
            row
            for share, bound in loads.items()
            for row in _compare(
                arena, options, contestants, rate * share, Target(names, "at most", bound)
            )
        ]
    rows[0].notes += notes
    return rows


def when_idle(options: Options) -> list[Row]:
    with Arena(options.orders or ORDERS // 10) as arena:
        target = Target(PEERS, "at most", 1)
        return _compare(arena, options, _debouncers(options), IDLE_RATE, target)


def _compare(
    arena: Arena, options: Options, contestants: list[Contestant], rate: float, target: Target
) -> list[Row]:
    title = f"Delay past the quiet window at {figure(rate)} orders a second"
    p99, p50 = Row(f"{title}, p99 ms", [target]), Row(f"{title}, median ms")
    for contestant in options.turns(contestants):
        with arena.turn():
            contestant.start_workers(arena)
            seconds = options.seconds or max(SECONDS, LEAST_SAMPLES / rate)
            result = trial(arena, contestant, rate, seconds)
        p99.add(contestant.name, percentile(result.delays_ms, 99))
        p50.add(contestant.name, median(result.delays_ms))
        if result.pace < LEAST_PACE:
            p99.notes.append(
                f"{title}: in one round, edits to {contestant.name} reached only "
                f"{result.pace:.0%} of that rate, which flatters its delay."
            )
    return [p99, p50]


def _debouncers(options: Options) -> list[Contestant]:
    chosen = [copy(one) for one in options.contestants if one.name in (OURS, *PEERS)]
    for one in chosen:
        one.setting = one.delay_setting or one.setting
    return chosen


def _moments(rate: float, start: float, seconds: float) -> list[float]:
    """Evenly spaced edits could fall in step with a timer."""
    draw = random.Random(start)
    return sorted(start + draw.uniform(0, seconds) for _ in range(max(2, round(rate * seconds))))
