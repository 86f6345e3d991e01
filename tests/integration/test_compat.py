"""Each fails when a library changes the private part that `recalc.compat` relies on.

Flower's import order has `tests/acceptance/test_flower_defaults.py`, and Granian's reads have
`tests/acceptance/test_serve.py`.
"""

import pytest
from django.db import transaction
from django.db.migrations.state import ModelState
from kombu.transport import redis as transport

from orders.models import Totals
from recalc.compat.django import open_atomic_blocks
from recalc.compat.kombu import report_dropped_channels_as_disconnected


def test_a_dropped_kombu_channel_raises_a_connection_error():
    report_dropped_channels_as_disconnected()
    channel = transport.Channel.__new__(transport.Channel)
    channel.connection = None

    with pytest.raises(ConnectionError, match="dropped"):
        channel._get_pool()


def test_migrations_see_the_indexes_that_are_added_to_a_derived_model():
    indexes = ModelState.from_model(Totals).options["indexes"]

    assert {"orders_totals_stale", "orders_totals_parked"} <= {index.name for index in indexes}


def test_atomic_blocks_are_listed_while_they_are_open(db):
    block = transaction.atomic()
    with block:
        assert open_atomic_blocks()[-1] is block
    assert block not in open_atomic_blocks()
