from typing import Any

from django.apps import AppConfig
from django.db import connections
from django.db.models.signals import post_migrate, pre_migrate


class ProjectConfig(AppConfig):
    name = "config"

    def ready(self) -> None:
        # Makes ours the current Celery app in every process, not only in workers.
        import config.celery
        import config.checks  # noqa: F401

        pre_migrate.connect(lift_statement_timeout)
        post_migrate.connect(restore_statement_timeout)


def lift_statement_timeout(using: str, **_: Any) -> None:
    """Let a migration take as long as it needs, as building an index on a large table can."""
    _on_postgresql(using, "SET statement_timeout = 0")


def restore_statement_timeout(using: str, **_: Any) -> None:
    _on_postgresql(using, "RESET statement_timeout")


def _on_postgresql(alias: str, statement: str) -> None:
    if connections[alias].vendor == "postgresql":
        with connections[alias].cursor() as cursor:
            cursor.execute(statement)
