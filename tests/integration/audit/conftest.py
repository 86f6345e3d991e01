import pytest


@pytest.fixture
def orders(transactional_db, monkeypatch):
    """Ten settled orders of 10.00, audited in partitions of three."""
    # This file may be loaded before Django is set up.
    from recalc.testing import settle
    from tests.support.engine import registered
    from tests.support.orders import make_order

    monkeypatch.setattr(
        registered, "policy", registered.policy.model_copy(update={"batch_size": 3})
    )
    ids = [make_order() for _ in range(10)]
    settle()
    return ids
