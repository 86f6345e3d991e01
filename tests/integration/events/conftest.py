import os
from contextlib import ExitStack

import pytest
from django.db import connections

from tests.support.receiver import Receiver


@pytest.fixture
def subscribe(transactional_db, settings):
    """`subscribe(reply, **fields)` starts a receiver, and returns it with its endpoint."""
    # This file may be loaded before Django is set up.
    from orders.events.webhooks import dispatcher
    from orders.models import Endpoint
    from tests.integration.events.steps import wait_for_rounds

    settings.ORDERS_WEBHOOKS_ALLOW_PRIVATE = "true"

    def add(reply=None, **fields):
        receiver = receivers.enter_context(Receiver(reply))
        given = {"name": f"port {receiver.port}", "url": receiver.url, "secret": receiver.secret}
        return receiver, Endpoint.objects.create(**given | fields)

    with ExitStack() as receivers:
        yield add
    wait_for_rounds()
    dispatcher.bookkeeper(os.getpid()).submit(connections.close_all).result()
