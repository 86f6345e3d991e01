"""What webhooks and pruning count, over all processes."""

from collections.abc import Iterator

from recalc.monitor import Counter, Fact, watch

webhooks = Counter(
    "orders_webhooks",
    "Attempts delivered and failed, and events dropped because they were pruned undelivered.",
    outcome=("delivered", "failed", "dropped"),
)
pruned = Counter(
    "orders_pruned",
    "Rows deleted for their age.",
    kind=("events", "deliveries", "history", "idempotency"),
)


@watch
def counted_so_far() -> Iterator[Fact]:
    for label, counter in ("Webhooks", webhooks), ("Pruned", pruned):
        counts = counter.read()
        if any(counts.values()):
            yield Fact(label, ", ".join(f"{n:,} {value}" for value, n in counts.items()))
