"""The real product behind PgBouncer in transaction mode, with fewer sessions than clients."""

from contextlib import ExitStack

import psycopg
import pytest

from tests.support.api import LINE
from tests.support.editors import Editors
from tests.support.programs import require
from tests.support.servers import PgBouncer

SESSIONS = 3
TIMEOUTS = """concat_ws(' ', current_setting('statement_timeout'), current_setting('lock_timeout'),
    current_setting('idle_in_transaction_session_timeout'))"""

# Notes the timeouts under which each migration, each edit and each batch writes.
WITNESS = f"""
CREATE TABLE seen (what text, timeouts text);
CREATE FUNCTION note_ddl() RETURNS event_trigger LANGUAGE plpgsql AS
    $$ BEGIN INSERT INTO seen VALUES ('migration', {TIMEOUTS}); END $$;
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN INSERT INTO seen VALUES (TG_ARGV[0], {TIMEOUTS}); RETURN NULL; END $$;
CREATE EVENT TRIGGER note ON ddl_command_end WHEN TAG IN ('CREATE INDEX')
    EXECUTE FUNCTION note_ddl();
"""
WITNESS_WRITES = """
CREATE TRIGGER note AFTER INSERT ON orders_line EXECUTE FUNCTION note('edit');
CREATE TRIGGER note AFTER UPDATE OF total ON orders_totals EXECUTE FUNCTION note('batch');
"""
ASK_OUTSIDE_A_TRANSACTION = f"""
import sqlalchemy as sa
from recalc.sql import PreparedStatement, Statement
for kind in Statement, PreparedStatement:
    print(*kind(lambda: sa.select(sa.literal_column('''{TIMEOUTS} ''')))()[0])
"""


@pytest.fixture
def pooled(make_stack, database):
    if database != "postgresql":
        pytest.skip("concerns PostgreSQL only")
    require("pgbouncer")
    stack = make_stack({"RECALC_QUIET_MS": "50", "RECALC_MAX_WAIT_MS": "200"}, migrated=False)
    with PgBouncer(stack.postgres, SESSIONS) as pooler:
        stack.env["DATABASE_URL"] = pooler.url
        if not pooler.keeps_prepared_statements:
            stack.env["DATABASE_PREPARE"] = "false"
        yield stack


def test_everything_works_under_its_timeouts_and_leaves_no_trace_in_a_session(pooled):
    pooled.sql(WITNESS)
    pooled.manage("migrate")
    pooled.sql(WITNESS_WRITES)
    processes = pooled.start_web(), pooled.start_worker("--concurrency=2")

    with Editors(pooled) as editors:
        editors.wait_for_edits(20)
    editors.assert_nothing_lost()
    assert not editors.refused
    order = f"/api/orders/{next(iter(editors.accepted))}"
    assert pooled.http.patch(f"{order}/lines", json={"remove": [10**6]}).status_code == 422
    too_long_to_share = {"add": [LINE] * 51}
    assert pooled.http.patch(f"{order}/lines", json=too_long_to_share).status_code == 202
    assert pooled.http.post(f"{order}/confirm").status_code == 200
    assert len(pooled.manage("export_orders").stdout.splitlines()) > 80

    seen = set(pooled.sql("TABLE seen"))
    assert {timeouts for what, timeouts in seen if what == "migration"} == {"0 0 0"}
    assert {("edit", "20s 50ms 10s"), ("edit", "20s 5s 10s"), ("batch", "20s 0 10s")} <= seen
    assert all(timeouts.startswith("20s") for what, timeouts in seen if what != "migration")
    asked = pooled.manage("shell", "-v0", "-c", ASK_OUTSIDE_A_TRANSACTION)
    assert asked.stdout.splitlines() == ["20s 0 10s"] * 2
    assert "WARNING" not in pooled.postgres.process.log
    for process in processes:
        assert "Traceback" not in process.log

    with ExitStack() as transactions:
        for _ in range(SESSIONS):
            other = transactions.enter_context(psycopg.connect(pooled.env["DATABASE_URL"]))
            assert other.execute(f"SELECT {TIMEOUTS}").fetchall() == [("0 0 0",)]
            assert other.execute("SELECT name FROM pg_cursors").fetchall() == []
