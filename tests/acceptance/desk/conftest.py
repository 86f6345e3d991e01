"""These tests share one stack of their own, since they stop its worker and change its rates."""

import pytest

from tests.acceptance.desk.steps import Desk
from tests.support.receiver import Receiver


@pytest.fixture(scope="package")
def desk(database):
    with Desk(database) as stack:
        yield stack


@pytest.fixture
def page(desk, open_admin):
    desk.ensure_worker()
    return open_admin(desk)


@pytest.fixture
def workerless_page(desk, open_admin):
    desk.stop_worker()
    return open_admin(desk)


@pytest.fixture
def subscribe(desk, open_admin):
    """`subscribe(page, reply)` adds an endpoint, opens its page, and returns its receiver."""
    receivers = []

    def add(page, reply=None):
        receiver = Receiver(reply)
        receivers.append(receiver)
        page.goto("/admin/orders/endpoint/add/")
        page.get_by_label("Name").fill(f"receiver {receiver.port}")
        page.get_by_label("URL").fill(receiver.url)
        page.get_by_label("Secret").fill(receiver.secret)
        page.get_by_role("button", name="Save and continue editing").click()
        page.wait_for_url("**/change/")
        return receiver

    yield add
    desk.sql("DELETE FROM orders_retry")
    desk.sql("DELETE FROM orders_endpoint")
    for receiver in receivers:
        receiver.close()
