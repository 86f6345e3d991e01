"""The real product on a PostgreSQL that fails over, turns read-only or holds locks."""

import pytest

from tests.support.editors import Editors

QUICK = {"RECALC_QUIET_MS": "50", "RECALC_MAX_WAIT_MS": "200"}


@pytest.fixture(autouse=True)
def _only_on_postgresql(database):
    if database != "postgresql":
        pytest.skip("concerns PostgreSQL only")


def test_a_failover_under_edits_loses_nothing_and_needs_no_restart(make_stack):
    stack = make_stack(QUICK)
    stack.add_standby()
    processes = stack.start_web(), stack.start_worker("--concurrency=2")

    with Editors(stack) as editors:
        editors.wait_for_edits()
        stack.fail_over_postgres()
        editors.wait_for_edits()

    assert editors.refused
    editors.assert_nothing_lost()
    for process in processes:
        assert process.returncode is None
        assert "Traceback" not in process.log
