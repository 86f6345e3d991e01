"""Each fails when a library changes the private part that `recalc.compat` relies on.

Flower's import order has `tests/acceptance/test_flower_defaults.py`, and Granian's reads have
`tests/acceptance/test_serve.py`.
"""

import pytest
from django.db import connection, transaction
from django.db.migrations.state import ModelState
from kombu.transport import redis as transport

from orders.models import Order, Totals
from recalc.compat.django import snapshot_transaction
from recalc.compat.kombu import report_dropped_channels_as_disconnected
from tests.support.engine import Elsewhere
from tests.support.orders import make_order


def test_a_dropped_kombu_channel_raises_a_connection_error():
    report_dropped_channels_as_disconnected()
    channel = transport.Channel.__new__(transport.Channel)
    channel.connection = None

    with pytest.raises(ConnectionError, match="dropped"):
        channel._get_pool()


def test_migrations_see_the_indexes_that_are_added_to_a_derived_model():
    indexes = ModelState.from_model(Totals).options["indexes"]

    assert {"orders_totals_stale", "orders_totals_parked"} <= {index.name for index in indexes}


def test_a_snapshot_does_not_see_later_commits_or_hold_them_up(transactional_db):
    with snapshot_transaction():
        assert not Order.objects.exists()
        Elsewhere(make_order).result()
        assert not Order.objects.exists()
    with transaction.atomic():
        assert Order.objects.count() == 1
        if connection.vendor == "postgresql":
            Elsewhere(make_order).result()
            assert Order.objects.count() == 2
