import json

import pytest
from django.core.management import call_command

from recalc.testing import settle
from tests.integration.files.helpers import exported
from tests.support.admin import Page, url_of
from tests.support.api import problem
from tests.support.orders import event_types

METADATA = {"erp": {"id": 2**53 - 1, "weight": 0.1}, "tags": ["<b>é😀", None, True], "": "=1+1"}


def test_metadata_comes_back_as_sent_and_is_replaced_whole(api):
    assert api.get(api.create()).json()["metadata"] == {}
    order = api.create(metadata=METADATA)
    settle()
    api.patch(order, {"customer": "Ann"})
    assert api.get("/orders").json()["items"][1]["metadata"] == METADATA
    for sent, stored in ({"a": 1}, '{"a": 1}'), ({"a": True}, '{"a": true}'), (None, "{}"):
        api.patch(order, {"metadata": sent})
        assert json.dumps(api.get(order).json()["metadata"]) == stored
    settle()
    assert event_types(api.get(order).json()["id"]) == ["order.priced", "order.edited"]


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("[]", "JSON object"),
        (json.dumps({"a": "é" * 4093}), "8,192 bytes"),
        (json.dumps({"a": [0] * 100_000}), "8,192 bytes"),
        ('{"a": ' + "[" * 8 + "]" * 8 + "}", "8 deep"),
        ('{"a\\u0000": 1}', "NUL"),
        ('{"a": "\\ud800"}', "surrogate"),
        *(
            (f'{{"a": {number}}}', "as a string")
            for number in (2**53, "0.1234567890123456789", "NaN", "1e999999999", "1e-999999999")
        ),
    ],
    ids=lambda value: value[:24],
)
def test_metadata_that_would_not_come_back_is_refused(api, text, told):
    assert told in problem(api.patch(api.create(), f'{{"metadata": {text}}}'), 422)


def test_the_admin_shows_metadata_and_a_save_keeps_it(api, admin_client):
    order = api.create(metadata=METADATA)
    address = url_of(api.get(order).json()["id"])
    for shown in admin_client.get(address), admin_client.get(address.replace("change", "history")):
        assert "&lt;b&gt;é😀" in shown.text
    Page.open(admin_client, address).submit({"customer": "Ann"})
    assert api.get(order).json().items() >= {"customer": "Ann", "metadata": METADATA}.items()


def test_metadata_travels_through_an_export(api, tmp_path):
    order = api.create(metadata=METADATA, reference="A")
    settle()
    file = tmp_path / "orders.csv"
    file.write_text(exported(), "utf-8", newline="")
    api.patch(order, {"metadata": {"other": 1}})
    call_command("import_orders", file, "--update")
    assert api.get(order).json()["metadata"] == METADATA
    api.delete(order)
    call_command("import_orders", file)
    assert api.get("/orders").json()["items"][0]["metadata"] == METADATA
