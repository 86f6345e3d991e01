"""The key by which a file names an order that has no reference."""

import re
from collections.abc import Collection
from datetime import datetime

from orders import limits
from orders.models import ImportKey, Order
from recalc.sql import one_of

_OWN_KEY = re.compile(r"order-([0-9]{1,19})-[0-9]+")


def own_key(order_id: int, created_at: datetime) -> str:
    # The time tells this order from the one with the same id in another database.
    return f"order-{order_id}-{created_at:%Y%m%d%H%M%S%f}"


def imported_keys(ids: Collection[int]) -> dict[int, str]:
    return dict(ImportKey.objects.filter(one_of("pk", ids)).values_list("pk", "key"))


def ids_by_key(keys: Collection[str]) -> dict[str, int]:
    """Find orders that were exported from this database under `keys`, or imported under them."""
    if not keys:
        return {}
    ids = [int(match[1]) for match in map(_OWN_KEY.fullmatch, keys) if match]
    born_here = Order.objects.filter(pk__in=[pk for pk in ids if pk <= limits.MAX_ID])
    found = {own_key(pk, created): pk for pk, created in born_here.values_list("pk", "created_at")}
    return found | dict(ImportKey.objects.filter(one_of("key", keys)).values_list("key", "pk"))
