import pytest


@pytest.fixture(autouse=True)
def policy(transactional_db, redis_server, monkeypatch):
    """Slow windows, and no counts left over from another test. Call it to change the policy."""
    # Imported late: pytest reads this file before Django is set up.
    from recalc.monitor.findings import app_tally
    from tests.support.engine import set_policy

    set_policy(monkeypatch, quiet_ms=20_000, max_wait_ms=30_000)
    app_tally.send()
    redis_server.client.flushall()
    return lambda **changes: set_policy(monkeypatch, **changes)
