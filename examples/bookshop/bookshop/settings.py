"""SQLite by default. With PGDATABASE set, PostgreSQL, found through libpq's own variables."""

import os
from pathlib import Path
from typing import Any

INSTALLED_APPS = ["recalc", "books"]
RECALC_REDIS_URL = os.environ.get("REDIS_URL", "redis://localhost:6379/0")

DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATABASES: dict[str, Any] = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": Path(__file__).parent.parent / "db.sqlite3",
        "OPTIONS": {"transaction_mode": "IMMEDIATE", "init_command": "PRAGMA journal_mode=WAL"},
    }
}
if name := os.environ.get("PGDATABASE"):
    DATABASES["default"] = {"ENGINE": "django.db.backends.postgresql", "NAME": name}
