"""What webhooks and pruning count, over all processes."""

from collections.abc import Iterator

from orders.events.options import KEEP_DAYS
from recalc.monitor import Counter, Fact, watch
from recalc.schedule.state import read_fleet

webhooks = Counter(
    "orders_webhooks",
    "Attempts delivered and failed, and events dropped because they were pruned undelivered.",
    outcome=("delivered", "failed", "dropped"),
)
pruned = Counter("orders_pruned", "Rows deleted for their age.", kind=tuple(KEEP_DAYS))


@watch
def counted_so_far() -> Iterator[Fact]:
    if fleet := read_fleet():
        for label, counter in ("Webhooks", webhooks), ("Pruned", pruned):
            counts = {value: fleet.app_counters[counter.field(value)] for value in counter.values}
            if any(counts.values()):
                yield Fact(label, ", ".join(f"{n:,} {value}" for value, n in counts.items()))
