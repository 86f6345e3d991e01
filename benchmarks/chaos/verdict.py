"""What must hold after a chaos run. Each check yields a message for each breach."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import chain
from typing import Any

from benchmarks import oracle
from benchmarks.chaos.faults import Cluster
from benchmarks.load import Answer
from tests.support.stack import Stack
from tests.support.waiting import wait_until

Event = Mapping[str, Any]


def lost_edits(stack: Stack, acknowledged: Sequence[Answer]) -> Iterator[str]:
    stored = {row[0]: row[1:] for row in stack.sql("SELECT id, order_id, sku FROM orders_line")}
    generations: Counter[tuple[int, int]] = Counter()
    skus = Counter(sku for _, sku in stored.values())
    for item, edit in chain.from_iterable(map(_items_and_results, acknowledged)):
        sku = item["add"][0]["sku"]
        if "remove" in item:
            if skus[sku] or edit["status"] == 202:
                yield f"The line {sku} should have been refused."
        elif "added" in edit:
            generations[edit["id"], edit["generation"]] += 1
            if stored.get(edit["added"][0]) != (edit["id"], sku) or skus[sku] > 1:
                yield f"The acknowledged line {sku} is not in order {edit['id']} exactly once."
        elif skus[sku] or edit["status"] != 503:  # an order may be locked by a frozen worker
            yield f"The line {sku} got {edit['status']}, and is stored {skus[sku]} time(s)."
    yield from (f"Two edits got order and generation {k}." for k, n in generations.items() if n > 1)


def _items_and_results(answer: Answer) -> Iterable[tuple[Any, Any]]:
    sent, got = answer.request.body, answer.json()
    return zip(sent["edits"], got["results"], strict=True) if "edits" in sent else [(sent, got)]


def stuck(cluster: Cluster) -> Iterator[str]:
    """With every total current, nothing may be left in the schedule, and nothing has exited."""

    def leftovers() -> list[str]:
        names = "waiting", "due", "held", "leased", "ready", "pieces", "batches"
        return [name for name in names if cluster.schedule.exists(f"recalc:job:totals:{name}")]

    try:
        wait_until(lambda: not leftovers())
    except TimeoutError:
        yield f"Redis still holds {leftovers()}."
    for process in cluster.web, *cluster.workers:
        if process.returncode is not None:
            yield f"{process.log_file.stem} exited with status {process.returncode}."


def torn_events(stack: Stack, events: Sequence[Event], first_lines: int) -> Iterator[str]:
    """Every edit adds one line, so each event's generation says which lines it had to price."""
    tables, lines = oracle.Tables.of(stack), defaultdict(list)
    for row in oracle.select(stack, ", ".join(oracle.Line._fields), "orders_line ORDER BY id"):
        lines[row[0]].append(oracle.Line._make(row))
    rows = oracle.select(stack, ", ".join(oracle.Order._fields), "orders_order")
    orders = {row[0]: oracle.Order._make(row) for row in rows}
    latest: dict[int, int] = {}
    for event in events:
        order, generation = event["order_id"], event["generation"]
        if generation <= latest.get(order, 0):
            yield f"Order {order} went from generation {latest[order]} to {generation}."
        latest[order] = generation
        priced = lines[order][: first_lines + generation - 1]
        if _cents(event) != oracle.price(orders[order], priced, tables).total:
            yield f"Order {order} had a wrong total at generation {generation}."


def missed_events(
    stack: Stack, reader: str, events: Sequence[Event], totals: Mapping[int, oracle.Figures]
) -> Iterator[str]:
    """A reader must have seen each stored event once, and end with every order's final total."""
    seen = Counter(event["id"].replace("-", "") for event in events)
    stored = {str(row[0]).replace("-", "") for row in stack.sql("SELECT uuid FROM orders_event")}
    if seen != Counter(stored):
        yield f"The {reader} saw {seen.total()} events, {len(seen)} distinct, of {len(stored)}."
    final = {e["order_id"]: _cents(e) for e in sorted(events, key=lambda e: e["sequence"])}
    for order, figures in totals.items():
        if final.get(order) != figures.total:
            yield f"The {reader} ended with the wrong total for order {order}."


def _cents(event: Event) -> int | None:
    total = event["totals"]["total"]
    return None if total is None else int(Decimal(total) * 100)
