import json
import re
from datetime import UTC, datetime

import pytest
from standardwebhooks import Webhook

from orders.events import feed
from orders.events.webhooks.messages import Message
from orders.models.webhooks import new_secret
from recalc.testing import settle
from tests.support.api import Api
from tests.support.orders import add_line, line, make_order
from tests.support.stack import ROOT

pytestmark = pytest.mark.django_db(transaction=True)

EXAMPLES = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/events.md").read_text(), re.DOTALL))


def test_the_example_event_is_what_the_feed_gives():
    order = make_order(line("4.00", tax_rate=19), reference="A-1")
    add_line(order, "5.00", tax_rate=19)
    add_line(order, "1.00", tax_rate=19)
    settle()

    [event] = Api().get("/events").json()["items"]
    varying = {name: event[name] for name in ("id", "sequence", "created_at", "order_id")}
    assert json.loads(EXAMPLES["json"]) | varying == event


def test_the_example_receiver_keeps_the_latest_despite_a_late_retry():
    order = make_order()
    settle()
    add_line(order)
    settle()
    older, newer = (Message.of(event, 1) for event in feed.read(None, 2).events)
    example, secret, now = {}, new_secret(), datetime.now(UTC)
    exec(EXAMPLES["python"], example)

    for message in Message.test(), newer, older:
        headers = {
            "webhook-id": str(message.id),
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Webhook(secret).sign(str(message.id), now, message.body),
        }
        example["receive"](secret, message.body, headers)

    assert example["latest"][order]["totals"]["total"] == "20.00"
