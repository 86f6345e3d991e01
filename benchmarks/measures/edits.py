"""Edits accepted per second over HTTP, counted until the last order's totals are current."""

from collections.abc import Iterable, Mapping
from typing import Any

from benchmarks import load
from benchmarks.arena import Arena, Edit, require_none
from benchmarks.contestants import WebContestant
from benchmarks.measures import Options
from benchmarks.results import Row, Target

ORDERS = 10_000
SECONDS = 8
EDITS_EACH = 5
WARM_UP_ORDERS = 25


def edit_over_http(
    arena: Arena,
    contestant: WebContestant,
    headers: Mapping[str, str],
    edits: Iterable[Edit],
    **pace: Any,
) -> tuple[load.Run, list[Edit]]:
    """Send edits, all of which must be accepted. Returns the run, and the edits that it reached."""
    requests = (contestant.request(edit)._replace(headers=headers, note=edit) for edit in edits)
    run = load.send(arena.url, requests, **pace)
    refused = [f"{one.status} {one.body[:200]!r}" for one in run.answers if one.status != 202]
    require_none(refused, contestant.name)
    return run, [answer.request.note for answer in run.answers]


def warm_up(arena: Arena, contestant: WebContestant, headers: Mapping[str, str]) -> None:
    """Open each thread's connections, using orders that the measure leaves alone."""
    edits = arena.bursts(arena.ids[-WARM_UP_ORDERS:], EDITS_EACH)
    arena.await_edits(edit_over_http(arena, contestant, headers, edits)[1], contestant.name)


def measure(options: Options) -> list[Row]:
    rates = Row("Edits per second over HTTP, until current", [Target(("recipe",), "at least", 3)])
    latency, cpu = Row("Edit's answer in that run, p99 ms"), Row("Processor µs per edit")
    seconds = options.seconds or SECONDS
    rates.notes.append(
        f"Edits: 16 connections for {seconds:g} s, {EDITS_EACH} edits to each order, and "
        f"{options.web_processes} Granian process(es) with the same threads for both."
    )
    contestants = [one for one in options.contestants if isinstance(one, WebContestant)]
    with Arena((options.orders or ORDERS) + WARM_UP_ORDERS) as arena:
        for contestant in options.turns(contestants):
            with arena.turn():
                contestant.start_workers(arena)
                headers = contestant.start_web(arena, options.web_processes)
                warm_up(arena, contestant, headers)
                edits = arena.bursts(arena.ids[:-WARM_UP_ORDERS], EDITS_EACH)
                before = arena.cpu_seconds()
                run, sent = edit_over_http(arena, contestant, headers, edits, seconds=seconds)
                arena.await_edits(sent, contestant.name)
                cpu_us = arena.cpu_us_each(before, len(sent))
            current_at = arena.last_settled({edit.order_id for edit in sent})
            rates.add(contestant.name, len(sent) / (current_at - run.started))
            latency.add(contestant.name, run.latency_ms(99))
            cpu.add_parts(contestant.name, cpu_us)
    return [rates, latency, cpu]
