"""The audit's settings."""

from datetime import datetime, time
from typing import Any

from django.conf import settings
from django.core import checks
from django.core.exceptions import ImproperlyConfigured

DEFAULT_PARALLEL = 4


def nightly_time() -> time | None:
    """When the nightly audit starts, in `TIME_ZONE`. `None` if it is turned off."""
    value = _setting("AT", "03:00")
    if value in {"off", "none", "false"}:
        return None
    try:
        return datetime.strptime(value, "%H:%M").time()  # noqa: DTZ007
    except ValueError:
        message = f"RECALC_AUDIT_AT must be a time such as 03:00, or off, not {value!r}."
        raise ImproperlyConfigured(message) from None


def nightly_may_call_remote() -> bool:
    value = _setting("REMOTE", "false")
    if value not in {"true", "1", "false", "0"}:
        raise ImproperlyConfigured(f"RECALC_AUDIT_REMOTE must be true or false, not {value!r}.")
    return value in {"true", "1"}


def parallel() -> int:
    value = _setting("PARALLEL", str(DEFAULT_PARALLEL))
    if not value.isdecimal() or not int(value):
        raise ImproperlyConfigured(f"RECALC_AUDIT_PARALLEL must be 1 or more, not {value!r}.")
    return int(value)


def _setting(name: str, default: str) -> str:
    return str(getattr(settings, f"RECALC_AUDIT_{name}", default)).strip().lower()


@checks.register("recalc")
def check_audit_settings(**_: Any) -> list[checks.CheckMessage]:
    errors: list[checks.CheckMessage] = []
    for read in nightly_time, nightly_may_call_remote, parallel:
        try:
            read()
        except ImproperlyConfigured as error:
            errors.append(checks.Error(str(error), hint="Correct that setting.", id="recalc.E030"))
    return errors
