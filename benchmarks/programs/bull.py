"""BullMQ in debounce mode, on uvloop and asyncpg: one statement in, and one out, for each order.

`bull CONCURRENCY` runs a worker.
"""

import asyncio
import os
import sys
from collections.abc import Coroutine
from threading import Thread
from typing import Any, TypeVar

import asyncpg
import orjson
import uvloop
from bullmq import Queue, Worker

from benchmarks.programs import QUIET_MS, READY
from benchmarks.programs.driver import EDITORS
from benchmarks.programs.rates import QUERIES, as_rates, fixed
from orders.pricing.money import AMOUNT_PLACES, PERCENT_PLACES, PRICE_PLACES, QUANTITY_PLACES
from orders.pricing.tax import price
from orders.pricing.values import OrderInput

T = TypeVar("T")

QUEUE = "totals"
CONNECTION = {"connection": os.environ["REDIS_URL"]}
MAX_CONNECTIONS = 16

LOAD = f"""
    SELECT reference, status,
        ARRAY(
            SELECT ROW(order_id, {fixed("quantity", QUANTITY_PLACES)},
                {fixed("unit_price", PRICE_PLACES)}, {fixed("discount", AMOUNT_PLACES)},
                weight_grams, tax_class::text, {fixed("tax_rate", PERCENT_PLACES)}, NULL::int)
            FROM orders_line WHERE order_id = $1
        ),
        currency, country, region, postal_code, prices_include_tax, tax_exempt,
        {fixed("discount_percent", PERCENT_PLACES)}, {fixed("discount_amount", AMOUNT_PLACES)},
        shipping_method, {fixed("shipping_amount", AMOUNT_PLACES)},
        {fixed("shipping_tax_rate", PERCENT_PLACES)}
    FROM orders_order WHERE id = $1"""

FIGURES = "currency", "subtotal", "discount", "shipping", "tax", "total"
_COLUMNS = ", ".join((*FIGURES, "tax_by_rate"))
SAVE = f"""
    WITH saved AS (
        UPDATE orders_totals SET ({_COLUMNS}) = ($4, $5, $6, $7, $8, $9, $10)
        WHERE order_id = $1 RETURNING order_id, {_COLUMNS}
    )
    INSERT INTO orders_event (uuid, type, reference, status, generation, settled_generation,
        parked_generation, error, order_id, {_COLUMNS})
    SELECT gen_random_uuid(), 'order.priced', $2, $3, 0, 0, 0, '', * FROM saved"""


async def connect(size: int) -> Any:
    async def keep_session(_: Any) -> None:
        """Spares the statement with which the pool would reset each returned connection."""

    url = os.environ["DATABASE_URL"]
    return await asyncpg.create_pool(url, min_size=size, max_size=size, reset=keep_session)


async def work(concurrency: int) -> None:
    pool = await connect(min(concurrency, MAX_CONNECTIONS))
    rates = as_rates(*[await pool.fetch(query) for query in QUERIES])

    async def recalculate(job: Any, _token: str) -> None:
        async with pool.acquire() as database:
            reference, status, *order = await database.fetchrow(LOAD, job.data["order"])
            figures: Any = price(OrderInput(*order), rates)
            by_rate = orjson.dumps(figures["tax_by_rate"]).decode()
            amounts = (figures[name] for name in FIGURES)
            await database.execute(SAVE, job.data["order"], reference, status, *amounts, by_rate)

    worker = Worker(
        QUEUE, recalculate, {**CONNECTION, "concurrency": concurrency, "autorun": False}
    )
    worker.on("failed", lambda job, error: print(f"{job.data} failed: {error!r}"))
    # Until it has asked for Redis's version, a worker rounds each wait up to whole seconds.
    await worker.blockingRedisConnection.getRedisVersion()
    print(f"Worker{READY}")
    await worker.run()


async def schedule(queue: Any, order_id: int) -> None:
    debounce = {"id": str(order_id), "ttl": QUIET_MS, "extend": True, "replace": True}
    options = {"deduplication": debounce, "delay": QUIET_MS, "removeOnComplete": True}
    await queue.add("recalculate", {"order": order_id}, options)


class Producer:
    """Lets the driver's threads share one event loop."""

    def __init__(self) -> None:
        self._loop = uvloop.new_event_loop()
        Thread(target=self._loop.run_forever, daemon=True).start()
        self.pool = self.run(connect(EDITORS))
        self.queue = Queue(QUEUE, CONNECTION)

    def run(self, call: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(call, self._loop).result()

    async def edit(self, order_id: int, line_id: int, quantity: int) -> None:
        await self.pool.execute(
            "UPDATE orders_line SET quantity = $1 WHERE id = $2", quantity, line_id
        )
        await schedule(self.queue, order_id)


def enqueue(ids: range) -> None:
    for order_id in ids:
        _producer.run(schedule(_producer.queue, order_id))


def edit(order_id: int, line_id: int, quantity: int) -> None:
    _producer.run(_producer.edit(order_id, line_id, quantity))


if __name__ == "__main__":
    uvloop.run(work(int(sys.argv[1])))
else:
    _producer = Producer()
