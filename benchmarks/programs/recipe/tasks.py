"""Each edit raises a generation in Redis and sends a delayed task, which runs only if latest."""

import os
from decimal import Decimal
from functools import cache
from typing import Any

import django
from django.db import connection, transaction
from redis import Redis

from benchmarks.programs import QUIET_MS
from benchmarks.programs.lean_celery import lean_celery
from benchmarks.programs.rates import QUERIES, as_rates
from orders.pricing import money
from orders.pricing.rates import Rates
from orders.pricing.tax import price
from orders.pricing.values import OrderInput

django.setup()

from benchmarks.programs.recipe.models import Event, Line, Order, Totals  # noqa: E402

GENERATION_TTL_S = 3600

app = lean_celery("recipe", worker_prefetch_multiplier=16)
redis = Redis.from_url(os.environ["REDIS_URL"])


def schedule(order_id: int) -> None:
    key = f"generation:{order_id}"
    with redis.pipeline() as both:
        both.incr(key)
        both.expire(key, GENERATION_TTL_S)
        generation, _ = both.execute()
    recalculate.apply_async((order_id, generation), countdown=QUIET_MS / 1000)


@app.task(name="recalculate")
def recalculate(order_id: int, generation: int) -> None:
    latest = redis.get(f"generation:{order_id}")
    if latest is not None and int(latest) != generation:
        return
    order = Order.objects.get(pk=order_id)
    figures = dict(price(_pricing_input(order), _rates()))
    del figures["memo"], figures["rounding"]
    with transaction.atomic():
        Totals.objects.filter(pk=order_id).update(**figures)
        about = {"reference": order.reference, "status": order.status, "generation": generation}
        Event.objects.create(order_id=order_id, **about, **figures)


def enqueue(ids: range) -> None:
    for order_id in ids:
        schedule(order_id)


def edit(order_id: int, line_id: int, quantity: int) -> None:
    with connection.cursor() as cursor:
        cursor.execute("UPDATE orders_line SET quantity = %s WHERE id = %s", [quantity, line_id])
    schedule(order_id)


def _pricing_input(order: Any) -> OrderInput:
    rows = Line.objects.filter(order_id=order.pk).values_list(
        "quantity", "unit_price", "discount", "weight_grams", "tax_class", "tax_rate"
    )
    lines = [
        (
            order.pk,
            money.to_fixed(quantity, money.QUANTITY_PLACES),
            money.to_fixed(unit_price, money.PRICE_PLACES),
            money.to_fixed(discount, money.AMOUNT_PLACES),
            grams,
            tax_class,
            _fixed(tax_rate, money.PERCENT_PLACES),
            None,
        )
        for quantity, unit_price, discount, grams, tax_class, tax_rate in rows
    ]
    return OrderInput(
        lines,
        order.currency,
        order.country,
        order.region,
        order.postal_code,
        order.prices_include_tax,
        order.tax_exempt,
        _fixed(order.discount_percent, money.PERCENT_PLACES),
        _fixed(order.discount_amount, money.AMOUNT_PLACES),
        order.shipping_method,
        _fixed(order.shipping_amount, money.AMOUNT_PLACES),
        _fixed(order.shipping_tax_rate, money.PERCENT_PLACES),
    )


def _fixed(value: Decimal | None, places: int) -> int | None:
    return None if value is None else money.to_fixed(value, places)


@cache
def _rates() -> Rates:
    with connection.cursor() as cursor:
        return as_rates(*[cursor.execute(query).fetchall() for query in QUERIES])
