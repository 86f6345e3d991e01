import resource
from contextlib import closing

import pytest
from django.core.management import CommandError, call_command
from django.core.management.sql import emit_post_migrate_signal, emit_pre_migrate_signal
from django.core.signals import request_started
from django.db import close_old_connections, connection

from orders import editing
from orders.models import Order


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


def test_postgresql_prepares_an_edits_statements_and_none_of_the_orms(transactional_db, database):
    if database != "postgresql":
        pytest.skip("concerns PostgreSQL only")
    order = editing.create_order({"currency": "EUR"}, actor="test")
    editing.edit_order(order.id, {"customer": "Shop"}, actor="test")
    assert Order.objects.get(customer="Shop").pk == order.id

    prepared = ask("SELECT string_agg(statement, ' ') FROM pg_prepared_statements")
    assert "UPDATE orders_order" in prepared
    assert '"orders_order"' not in prepared  # only the ORM quotes names
    assert not connection.connection._prepared._counts, "psycopg holds on to other statements."


def test_a_request_replaces_a_connection_that_postgresql_has_ended(transactional_db, database):
    if database != "postgresql":
        pytest.skip("concerns PostgreSQL only")
    request_started.disconnect(close_old_connections)  # Django's test client puts it back
    backend = ask("SELECT pg_backend_pid()")
    request_started.send(None)
    assert ask("SELECT pg_backend_pid()") == backend

    with closing(connection.copy()) as other, other.cursor() as cursor:
        cursor.execute("SELECT pg_terminate_backend(%s, 10000)", [backend])
    request_started.send(None)
    assert ask("SELECT pg_backend_pid()") != backend


def test_a_timeout_in_the_url_wins_over_ours(db, database):
    if database != "postgresql":
        pytest.skip("concerns PostgreSQL only")
    assert ask("SHOW idle_in_transaction_session_timeout") == "0"  # as conftest.py asks


def test_an_old_sqlite_fails_the_checks(database, monkeypatch):
    if database != "sqlite":
        pytest.skip("concerns SQLite only")
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 35, 0))
    call_command("check")
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 34, 1))
    with pytest.raises(CommandError, match=r"SQLite 3\.35 or later"):
        call_command("check")


def test_sqlite_is_not_ready_while_no_file_can_grow(db, database, client):
    if database != "sqlite":
        pytest.skip("concerns SQLite only")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, usual[1]))
    try:
        answer = client.get("/readyz")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)

    assert (answer.status_code, answer.json()["database"]) == (503, "full")
    assert client.get("/readyz").status_code == 200
