"""Edits over HTTP: how many a second, counted until their totals are current, and how quick."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any
from uuid import uuid4

from benchmarks import load
from benchmarks.arena import Arena, Edit, require_none
from benchmarks.contestants import WebContestant
from benchmarks.delay_line import DelayLine
from benchmarks.measures import Options
from benchmarks.results import OURS, Row, Target

ORDERS = 40_000
SECONDS = 8
EDITS_EACH = 5
WARM_UP_ORDERS = 25
BULK_EDITS, BULK_CONNECTIONS = 500, 2
ONE_WAY_S = 0.001

# Sends edits, and returns the run and the edits that it reached.
Sender = Callable[..., tuple[load.Run, list[Edit]]]


def edit_over_http(
    arena: Arena,
    contestant: WebContestant,
    headers: Mapping[str, str],
    edits: Iterable[Edit],
    *,
    keyed: bool = False,
    **pace: Any,
) -> tuple[load.Run, list[Edit]]:
    """Send edits, all of which must be accepted. Returns the run, and the edits that it reached."""
    requests = (
        contestant.request(edit)._replace(
            headers=_with_key(headers) if keyed else headers, note=edit
        )
        for edit in edits
    )
    run = load.send(arena.url, requests, **pace)
    refused = [f"{one.status} {one.body[:200]!r}" for one in run.answers if one.status != 202]
    require_none(refused, contestant.name)
    return run, [answer.request.note for answer in run.answers]


def warm_up(arena: Arena, contestant: WebContestant, headers: Mapping[str, str]) -> None:
    """Open each thread's connections, using orders that the measure leaves alone."""
    edits = arena.bursts(arena.ids[-WARM_UP_ORDERS:], EDITS_EACH)
    arena.await_edits(edit_over_http(arena, contestant, headers, edits)[1], contestant.name)


def measure(options: Options) -> list[Row]:
    """Only ours takes keys and lists, so the recipe's single edits stand against all three."""
    title = "Edits per second over HTTP, until current"
    rates = Row(title, [Target(("recipe",), "at least", 8)])
    keyed = Row("… each with an Idempotency-Key", [Target(("recipe",), "at least", 6)])
    bulk = Row("… through /api/edits", [Target(("recipe",), "at least", 60)])
    latency, cpu = Row("A single edit's answer, p99 ms"), Row("Processor µs per single edit")
    seconds = options.seconds or SECONDS
    rates.notes.append(
        f"Edits: 16 connections for {seconds:g} s, {EDITS_EACH} edits to each order, and "
        f"{options.web_processes} Granian process(es) with the same threads for both. Lists hold "
        f"{BULK_EDITS} edits, on {BULK_CONNECTIONS} connections."
    )
    ways: list[tuple[Row, Sender]] = [
        (rates, edit_over_http),
        (keyed, lambda *given, **pace: edit_over_http(*given, keyed=True, **pace)),
        (bulk, _edit_in_bulk),
    ]
    turns = [
        (one, row, send)
        for one in _web_contestants(options)
        for row, send in (ways if one.name == OURS else ways[:1])
    ]
    with Arena((options.orders or ORDERS) + WARM_UP_ORDERS) as arena:
        for contestant, row, send in options.turns(turns):
            with arena.turn():
                contestant.start_workers(arena)
                headers = contestant.start_web(arena, options.web_processes)
                warm_up(arena, contestant, headers)
                edits = arena.bursts(arena.ids[:-WARM_UP_ORDERS], EDITS_EACH)
                before = arena.cpu_seconds()
                run, sent = send(arena, contestant, headers, edits, seconds=seconds)
                arena.await_edits(sent, contestant.name)
                cpu_us = arena.cpu_us_each(before, len(sent))
            current_at = arena.last_settled({edit.order_id for edit in sent})
            rate = len(sent) / (current_at - run.started)
            row.add(contestant.name, rate, f"({sum(cpu_us.values()):.0f} processor µs each)")
            if row is rates:
                latency.add(contestant.name, run.latency_ms(99))
                cpu.add_parts(contestant.name, cpu_us)
    for row in keyed, bulk:
        row.samples |= {name: each for name, each in rates.samples.items() if name != OURS}
    return [rates, keyed, bulk, latency, cpu]


def at_a_distance(options: Options) -> list[Row]:
    """One client, with the web server 1 ms each way from PostgreSQL and Redis."""
    times = Row("One client's edit at 1 ms each way, median ms")
    trips = Row("… its round trips to PostgreSQL and Redis")
    with (
        Arena((options.orders or 1000) + WARM_UP_ORDERS) as arena,
        DelayLine(arena.postgres.port, ONE_WAY_S) as postgres,
        DelayLine(arena.redis.port, ONE_WAY_S) as redis,
    ):
        far = {
            "DATABASE_URL": arena.postgres.url.replace(
                str(arena.postgres.port), str(postgres.port)
            ),
            "REDIS_URL": arena.redis.url.replace(str(arena.redis.port), str(redis.port)),
        }
        for contestant in options.turns(_web_contestants(options)):
            with arena.turn():
                contestant.start_workers(arena)
                headers = contestant.start_web(arena, 1, far)
                warm_up(arena, contestant, headers)
                edits = arena.bursts(arena.ids[:-WARM_UP_ORDERS], EDITS_EACH)
                before = postgres.round_trips + redis.round_trips
                pace: dict[str, Any] = {"seconds": options.seconds or SECONDS / 2, "connections": 1}
                run, sent = edit_over_http(arena, contestant, headers, edits, **pace)
                made = postgres.round_trips + redis.round_trips - before
                arena.await_edits(sent, contestant.name)
            times.add(contestant.name, run.latency_ms(50))
            trips.add(contestant.name, made / len(sent))
    return [times, trips]


def _web_contestants(options: Options) -> list[WebContestant]:
    return [one for one in options.contestants if isinstance(one, WebContestant)]


def _with_key(headers: Mapping[str, str]) -> dict[str, str]:
    return {**headers, "Idempotency-Key": str(uuid4())}


def _edit_in_bulk(
    arena: Arena,
    contestant: WebContestant,
    headers: Mapping[str, str],
    edits: Iterator[Edit],
    **pace: Any,
) -> tuple[load.Run, list[Edit]]:
    def request(some: list[Edit]) -> load.Request:
        items = [{"order_id": edit.order_id, **contestant.request(edit).body} for edit in some]
        return load.Request("POST", "/api/edits", {"edits": items}, _with_key(headers), some)

    lists = iter(lambda: list(islice(edits, BULK_EDITS)), [])
    run = load.send(arena.url, map(request, lists), connections=BULK_CONNECTIONS, **pace)
    results = (result for one in run.answers for result in one.json().get("results", [one.json()]))
    require_none([str(result) for result in results if result["status"] != 202], contestant.name)
    return run, [edit for answer in run.answers for edit in answer.request.note]
