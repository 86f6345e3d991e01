from dataclasses import replace

import pytest


@pytest.fixture
def orders(transactional_db, monkeypatch):
    """Ten settled orders of 10.00, audited in partitions of three."""
    # This file may be loaded before Django is set up.
    from orders.totals import totals_job
    from recalc.testing import settle
    from tests.support.orders import make_order

    monkeypatch.setattr(totals_job, "policy", replace(totals_job.policy, batch_size=3))
    ids = [make_order() for _ in range(10)]
    settle()
    return ids
