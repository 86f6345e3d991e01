"""What the web server and the worker do as they start."""

import logging
from urllib.parse import unquote

import django
from django.apps import apps
from django.conf import settings

from recalc.conf import split_url

logger = logging.getLogger(__name__)


def log_backends(role: str) -> None:
    """Name the database and Redis in use, so that a host pointed at the wrong one stands out."""
    database, redis = describe_database(), describe_redis()
    logger.info(
        "%s uses %s and Redis at %s",
        role,
        database,
        redis,
        extra={"database": database, "redis": redis},
    )


def describe_database() -> str:
    database = settings.DATABASES["default"]
    if database["ENGINE"] == "django.db.backends.sqlite3":
        return f"SQLite at {database['NAME']}"
    host, port = database["HOST"] or "localhost", database["PORT"] or 5432
    return f"PostgreSQL at {host}:{port}/{database['NAME']}"


def describe_redis() -> str:
    """Return Redis's address without the credentials, which may also be in the query."""
    url = split_url(settings.RECALC_REDIS_URL)
    return url.netloc.rpartition("@")[2] + unquote(url.path)


def adopt_pricing_settings(*, unless_workers_run: bool = False) -> None:
    if not apps.ready:
        django.setup()
    from orders.totals.pricing_settings import adopt_at_start

    adopt_at_start(unless_workers_run=unless_workers_run)
