import pytest


@pytest.fixture(autouse=True)
def policy(transactional_db, redis_server, monkeypatch):
    """Slow windows and a provider that can fail. Call it to change the policy further."""
    # Imported late: pytest reads this file before Django is set up.
    from orders.totals import providers
    from tests.support.engine import set_policy
    from tests.support.faulty import Faulty

    set_policy(monkeypatch)
    monkeypatch.setattr(providers, "provider", lambda *_: Faulty())
    return lambda **changes: set_policy(monkeypatch, **changes)


@pytest.fixture
def row_locks(database):
    if database == "sqlite":
        pytest.skip("SQLite has one writer at a time, so this race cannot happen.")
