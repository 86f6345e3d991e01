"""Reads environment variables strictly: a typing mistake stops start-up and names the variable.

An empty variable counts as unset. No message repeats a value, which may hold a password.
"""

import os
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured


def text(name: str, default: str = "") -> str:
    return os.environ.get(name) or default


def choice(name: str, default: str, *others: str) -> str:
    value = text(name, default).strip().lower()
    if value not in (default, *others):
        raise ImproperlyConfigured(f"{name} must be one of: {', '.join((default, *others))}.")
    return value


def flag(name: str) -> bool:
    on = ("true", "1", "yes", "on")
    return choice(name, "false", "0", "no", "off", *on) in on


def url(name: str, *schemes: str) -> str:
    value = text(name).strip()
    prefixes = tuple(f"{scheme}://" for scheme in schemes)
    if value and not value.startswith(prefixes):
        raise ImproperlyConfigured(f"{name} must start with {' or '.join(prefixes)}")
    try:
        _ = urlsplit(value).port
    except ValueError:
        raise ImproperlyConfigured(
            f"{name} has no valid host and port. In a password, write / as %2F, ? as %3F "
            "and # as %23."
        ) from None
    return value
