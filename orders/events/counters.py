"""What webhooks and pruning count, over all processes."""

from orders.events.options import KEEP_DAYS
from recalc.monitor import Counter

webhooks = Counter(
    "orders_webhooks",
    "Attempts delivered and failed, and events dropped because they were pruned undelivered.",
    outcome=("delivered", "failed", "dropped"),
)
pruned = Counter("orders_pruned", "Rows deleted for their age.", kind=tuple(KEEP_DAYS))
