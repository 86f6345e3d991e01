"""Runs the edits, the faults, a feed reader and a webhook receiver side by side."""

import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import httpx

from benchmarks import oracle
from benchmarks.chaos import verdict
from benchmarks.chaos.faults import Cluster
from benchmarks.data import populate
from benchmarks.load import Answer, Request, send
from orders.limits import MAX_ID
from tests.support.receiver import Receiver
from tests.support.sentinel import SentinelGroup
from tests.support.stack import Stack
from tests.support.waiting import wait_until

FIRST_LINES = 2
EDITS_PER_ORDER = 25
CATCH_UP_S = 300
# Bounds a run whose server never answers again.
LONGEST_STRETCH_S = 120


@dataclass
class Outcome:
    statuses: Counter[int] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)
    events: int = 0
    webhook_requests: int = 0
    caught_up_s: float = 0
    breaches: list[str] = field(default_factory=list)


def run_chaos(stack: Stack, *, edits: int, rounds: int, stall_s: float, seed: int) -> Outcome:
    """Inject each kind of fault `rounds` times. The seed fixes the edits and the faults.

    The stack needs ORDERS_WEBHOOKS_ALLOW_PRIVATE. `stall_s` is the length of a pause.
    """
    outcome, chance = Outcome(), random.Random(seed)
    feed: list[dict[str, Any]] = []
    finished = threading.Event()
    with Receiver() as receiver, SentinelGroup() as redis, ThreadPoolExecutor(1) as pool:
        receiver.subscribe(stack)
        ids = populate(stack, max(1, edits // EDITS_PER_ORDER), lines=FIRST_LINES, seed=seed)
        cluster = Cluster(stack, redis, chance, stall_s)
        schedule = _schedule(cluster, rounds, chance)
        requests = _edits(ids, random.Random(seed))
        reader = pool.submit(_read_feed, stack.http, feed, finished)
        try:
            acknowledged: list[Answer] = []
            for number, fault in enumerate(schedule, 1):
                quota = edits * number // len(schedule) - len(acknowledged)
                answers = _edit_through(cluster, requests, fault, quota, chance.uniform(0, 1))
                acknowledged += [answer for answer in answers if answer.status == 202]
                outcome.statuses.update(answer.status for answer in answers)
                outcome.faults[fault.__name__] += 1

            began = time.monotonic()
            wait_until(lambda: not oracle.stale_count(stack), CATCH_UP_S, what="all totals")
            outcome.caught_up_s = time.monotonic() - began
            outcome.breaches += verdict.stuck(cluster)
            [(outcome.events,)] = stack.sql("SELECT count(*) FROM orders_event")
            with suppress(TimeoutError):  # The checks below say what is missing.
                wait_until(
                    lambda: min(len(feed), len(receiver.events())) >= outcome.events,
                    CATCH_UP_S,
                    every=0.5,
                )
        finally:
            finished.set()
        reader.result()

    expected = oracle.expected_totals(stack)
    outcome.webhook_requests = len(receiver.requests)
    outcome.breaches += [
        *verdict.lost_edits(stack, acknowledged),
        *oracle.wrong_totals(stack, expected),
        *verdict.torn_events(stack, feed, FIRST_LINES),
        *verdict.missed_events(stack, "feed reader", feed, expected),
        *verdict.missed_events(stack, "receiver", list(receiver.events().values()), expected),
        *(f"A webhook had a bad signature: {body!r}" for body in receiver.rejected),
        *(f"An edit got status {status}." for status in outcome.statuses.keys() - {0, 202, 503}),
    ]
    return outcome


def _schedule(cluster: Cluster, rounds: int, chance: random.Random) -> list[Callable[[], None]]:
    chosen = cluster.faults() * rounds
    chance.shuffle(chosen)
    # One loss of keys comes last, where no later edit or wipe can hide an order that it strands.
    chosen.remove(cluster.lose_redis_keys)
    return [*chosen, cluster.lose_redis_keys]


def _edits(ids: range, chance: random.Random) -> Iterator[Request]:
    """Bursts of one to nine added lines, each with a SKU of its own.

    Single edits share commits, as they come on many connections. One burst in five is a list,
    with an item for another order and one that must be refused.
    """
    serial = count()

    def adding() -> dict[str, Any]:
        price = f"{chance.randint(1, 99_999) / 1000:.3f}"
        line = {"sku": f"E{next(serial)}", "quantity": chance.randint(1, 9), "weight_grams": 1}
        return {"add": [line | {"unit_price": price}]}

    while True:
        burst = [chance.choice(ids)] * chance.randint(1, 9)
        if chance.random() < 0.2:
            items = [{"order_id": order, **adding()} for order in (*burst, chance.choice(ids))]
            refused = {"order_id": burst[0], "remove": [MAX_ID], **adding()}
            items.insert(chance.randrange(len(items)), refused)
            key = {"Idempotency-Key": f"list-{next(serial)}"}
            yield Request("POST", "/api/edits", {"edits": items}, key)
        else:
            yield from (Request("PATCH", f"/api/orders/{order}/lines", adding()) for order in burst)


def _edit_through(
    cluster: Cluster,
    requests: Iterator[Request],
    fault: Callable[[], None],
    quota: int,
    after_s: float,
) -> list[Answer]:
    """Edit until the fault has come and gone, and `quota` edits have been acknowledged."""
    answers: list[Answer] = []
    give_up_at = time.monotonic() + LONGEST_STRETCH_S

    def strike() -> None:
        time.sleep(after_s)
        fault()

    with ThreadPoolExecutor(1) as pool:
        striking = pool.submit(strike)
        while not striking.done() or quota > 0:
            if time.monotonic() > give_up_at:
                raise TimeoutError(f"Edits did not recover from {fault.__name__}.")
            cluster.editing.wait()
            run = send(cluster.stack.url, requests, token=cluster.stack.token, seconds=1)
            answers += run.answers
            quota -= len(run.accepted)
        striking.result()
    return answers


def _read_feed(http: httpx.Client, feed: list[dict[str, Any]], finished: threading.Event) -> None:
    parameters: dict[str, Any] = {"limit": 500}
    while not finished.wait(0.1):
        with suppress(httpx.TransportError):
            response = http.get("/api/events", params=parameters)
            if response.status_code != 503:
                page = response.raise_for_status().json()
                feed += page["items"]
                parameters["after"] = page["next"]
