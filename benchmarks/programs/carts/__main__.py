"""Makes the timed writes, as `saves` or `reprice PRODUCT`, and prints what it measured as JSON."""

import json
import sys
import time
from statistics import median

import django
from django.db import connection

from benchmarks.programs.carts.settings import CONTESTANT


def saves() -> dict[str, float]:
    """The two tables take turns, so that both meet the same noise."""
    from benchmarks.programs.carts.models import Item, UnwatchedItem

    # A wait for the disk would hide what watching adds.
    connection.cursor().execute("SET synchronous_commit = off")
    plain = list(UnwatchedItem.objects.order_by("pk"))
    watched = Item.objects.in_bulk([item.pk for item in plain])
    seconds: dict[str, list[float]] = {"unwatched": [], "watched": []}
    for twin in plain:
        for name, item in ("unwatched", twin), ("watched", watched[twin.pk]):
            item.quantity += 1
            started = time.perf_counter()
            item.save()
            seconds[name].append(time.perf_counter() - started)
    _catch_up()
    return {name: median(each) * 1e6 for name, each in seconds.items()}


def reprice(key: str) -> dict[str, float]:
    from benchmarks.programs.carts.models import Product

    product = Product.objects.get(pk=key)
    product.price += 1
    started, cpu = time.time(), time.process_time()
    product.save()
    save_ms = (time.time() - started) * 1000
    _catch_up()
    return {"started": started, "save_ms": save_ms, "cpu_s": time.process_time() - cpu}


def _catch_up() -> None:
    if CONTESTANT == "denorm":
        import denorm

        denorm.flush()


if __name__ == "__main__":
    django.setup()
    print(json.dumps(reprice(sys.argv[2]) if sys.argv[1] == "reprice" else saves()))
