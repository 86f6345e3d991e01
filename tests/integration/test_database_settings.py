import pytest
from django.core.management.sql import emit_post_migrate_signal, emit_pre_migrate_signal
from django.db import connection


def ask(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)
        return cursor.fetchone()[0]


def test_sqlite_commits_are_durable_and_readers_do_not_block(db, database):
    if database != "sqlite":
        pytest.skip("concerns SQLite only")
    assert ask("PRAGMA journal_mode") == "wal"
    assert ask("PRAGMA synchronous") == 2  # FULL


def test_postgresql_statements_have_a_deadline_except_in_migrations(db, database):
    if database != "postgresql":
        pytest.skip("concerns PostgreSQL only")
    emit_pre_migrate_signal(verbosity=0, interactive=False, db="default")
    assert ask("SHOW statement_timeout") == "0"
    emit_post_migrate_signal(verbosity=0, interactive=False, db="default")
    assert ask("SHOW statement_timeout") == "20s"
