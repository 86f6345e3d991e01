"""The `ORDERS_*` settings for webhooks and pruning."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any

from django.conf import settings
from django.core import checks
from django.core.exceptions import ImproperlyConfigured

KEEP_DAYS = {"events": 30, "deliveries": 7, "history": 3650, "idempotency": 7}
MAX_DAYS = 36_500

_FLAGS = dict.fromkeys(("true", "1", "yes", "on"), True) | dict.fromkeys(
    ("false", "0", "no", "off"), False
)


def allows_private() -> bool:
    value = str(getattr(settings, "ORDERS_WEBHOOKS_ALLOW_PRIVATE", False)).strip().lower()
    if value not in _FLAGS:
        raise ImproperlyConfigured(
            f"ORDERS_WEBHOOKS_ALLOW_PRIVATE is {value!r}: use true or false."
        )
    return _FLAGS[value]


def timeout_s() -> float:
    return _positive("ORDERS_WEBHOOKS_TIMEOUT_S", 15, most=60)


def keep(kind: str) -> timedelta:
    return timedelta(days=_positive(f"ORDERS_KEEP_{kind.upper()}_DAYS", KEEP_DAYS[kind], MAX_DAYS))


def _positive(name: str, default: float, most: float) -> float:
    value = getattr(settings, name, default)
    try:
        if 0 < float(value) <= most:
            return float(value)
    except ValueError:
        pass
    raise ImproperlyConfigured(f"{name} is {value!r}: use a number above 0 and up to {most}.")


@checks.register("orders")
def check_options(**_: Any) -> list[checks.CheckMessage]:
    errors: list[checks.CheckMessage] = []
    readers: list[Callable[[], object]] = [partial(keep, kind) for kind in KEEP_DAYS]
    for read in allows_private, timeout_s, *readers:
        try:
            read()
        except ImproperlyConfigured as error:
            hint = "Correct that setting, or unset it for the default."
            errors.append(checks.Error(str(error), hint=hint, id="orders.E020"))
    return errors
