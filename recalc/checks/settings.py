"""System checks that stop start-up on settings that cannot work."""

import sqlite3
from typing import Any

from django.conf import settings
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.db import connection

from recalc.engine.registry import jobs
from recalc.policy import Policy
from recalc.schedule.address import Address


@checks.register("recalc")
def check_policies(**_: Any) -> list[checks.CheckMessage]:
    try:
        Policy.configured()
        for job in jobs.values():
            job.policy  # noqa: B018 - checks the job's own values
    except ImproperlyConfigured as error:
        return [checks.Error(str(error), hint="Correct that setting.", id="recalc.E001")]
    return []


@checks.register("recalc")
def check_services(**_: Any) -> list[checks.CheckMessage]:
    errors: list[checks.CheckMessage] = []
    if fault := _fault_of_redis_url():
        hint = "Set it to a URL such as redis://localhost:6379/0."
        errors.append(checks.Error(fault, hint=hint, id="recalc.E003"))
    if connection.vendor not in {"postgresql", "sqlite"}:
        message = f"{connection.display_name} is not supported."
        errors.append(checks.Error(message, hint="Use PostgreSQL or SQLite.", id="recalc.E004"))
    elif connection.vendor == "sqlite":
        if sqlite3.sqlite_version_info < (3, 35):  # the first with RETURNING
            message = f"SQLite {sqlite3.sqlite_version} is too old."
            hint = "Use a Python with SQLite 3.35 or later, or PostgreSQL."
            errors.append(checks.Error(message, hint=hint, id="recalc.E004"))
        if connection.settings_dict["OPTIONS"].get("transaction_mode", "").upper() != "IMMEDIATE":
            message = 'With workers writing too, SQLite will fail with "database is locked".'
            hint = 'Add "transaction_mode": "IMMEDIATE" to the database\'s OPTIONS.'
            errors.append(checks.Warning(message, hint=hint, id="recalc.W001"))
    elif connection.Database.__name__ != "psycopg":  # type: ignore[attr-defined]
        hint = "Install psycopg 3, which Django then prefers."
        errors.append(checks.Error("psycopg2 is not supported.", hint=hint, id="recalc.E004"))
    return errors


def _fault_of_redis_url() -> str:
    if not (url := getattr(settings, "RECALC_REDIS_URL", None)):
        return "RECALC_REDIS_URL is not set."
    try:
        Address.parse(url)
    except ValueError as error:
        return f"RECALC_REDIS_URL: {error}."
    return ""
