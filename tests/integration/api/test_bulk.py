from functools import partial

import pytest
from django.contrib.auth.models import Group
from django.db import connection
from django.test.utils import CaptureQueriesContext

from orders import limits
from orders.editing import edit
from orders.models import Change, Line, Order
from recalc.testing import settle
from tests.support.api import LINE, at_once, problem
from tests.support.locks import LOCKS, holding


def send(api, *items, **headers):
    response = api.post("/edits", {"edits": items}, **headers)
    assert response.status_code == 202, response.text
    return response.json()["results"]


def statuses(results):
    return [result["status"] for result in results]


def new_order(api, *lines, **fields):
    return api.get(api.create(*lines, **fields)).json()


def read(api, order):
    return api.get(f"/orders/{order['id']}").json()


def upsert(reference, *lines, **fields):
    return {"order": {"reference": reference, "currency": "EUR", "lines": lines, **fields}}


def test_a_bad_item_changes_nothing_and_stops_no_other(api):
    order, other, frozen = (new_order(api, reference=name) for name in "ABC")
    api.post(f"/orders/{frozen['id']}/confirm")
    harm = {"order_id": order["id"], "fields": {"customer": "Spoilt"}, "add": [LINE]}
    bad = [
        (harm | {"order_id": 999}, 404, None),
        (harm | {"order_id": frozen["id"]}, 409, None),
        (upsert("C"), 409, None),
        (harm | {"if_generation": 7}, 412, None),
        (harm | {"remove": [other["lines"][0]["id"]]}, 422, "remove.0"),
        (harm | {"add": [LINE, LINE | {"discount": "0.001"}]}, 422, "add.1.discount"),
        (harm | {"add": [LINE | {"quantity": "x"}]}, 422, "add.0.quantity"),
        (harm | {"fields": {"country": "Atlantis"}}, 422, "fields.country"),
        (harm | {"fields": {"reference": "B"}}, 422, "fields.reference"),
        (harm | {"colour": "red"}, 422, "colour"),
        (harm | upsert("D"), 422, "order_id"),
        (upsert(None), 422, "order.reference"),
        (upsert("D", LINE | {"discount": "0.001"}), 422, "order.lines.0.discount"),
        ("nonsense", 422, "item"),
    ]
    good = {"order_id": other["id"], "add": [LINE]}

    first, *results, last = send(api, good, *(item for item, _, _ in bad), good)

    assert [(r["status"], r.get("errors", [{}])[0].get("field")) for r in results] == [
        (status, field) for _, status, field in bad
    ]
    assert all(result["detail"] for result in results)
    assert [r["order_id"] for r in results if "order_id" in r] == [other["id"]]
    assert (first["generation"], last["generation"]) == (2, 3)
    assert [line["id"] for line in read(api, other)["lines"][1:]] == first["added"] + last["added"]
    assert read(api, order) == order
    assert Order.objects.count() == 3
    assert Change.objects.filter(order_id=order["id"]).count() == 1


def test_each_item_sees_those_before_it_and_has_its_own_generation(api):
    order = new_order(api, reference="A")
    [line] = order["lines"]
    click = {"order_id": order["id"], "update": [{"id": line["id"], "quantity_change": 2}]}

    results = send(api, click, click | {"if_generation": 1}, click | {"if_generation": 2}, click)
    settle()

    assert [result.get("generation") for result in results] == [2, None, 3, 4]
    assert read(api, order)["totals"].items() >= {"total": "70.00", "generation": 4}.items()
    history = api.get(f"/orders/{order['id']}/history").json()["items"]
    told = [(h["generation"], h["details"]["updated"][0]["fields"]) for h in history[1:]]
    assert told == [(n, {"quantity": [str(2 * n - 3), str(2 * n - 1)]}) for n in (2, 3, 4)]


def test_references_can_change_hands_within_a_request(api):
    one, two = new_order(api, reference="A"), new_order(api, reference="B")
    renames = [(one, "X"), (two, "A"), (one, "B"), (two, "Y")]
    items = [{"order_id": order["id"], "fields": {"reference": name}} for order, name in renames]

    *_, created, matched = send(api, *items, upsert("A", LINE), upsert("A", LINE, LINE))

    assert (created["id"], created["generation"]) == (matched["id"], matched["generation"] - 1)
    found = dict(Order.objects.values_list("reference", "pk"))
    assert found == {"B": one["id"], "Y": two["id"], "A": created["id"]}
    assert len(read(api, created)["lines"]) == 2


def test_an_upsert_makes_the_order_what_it_would_be_if_new(api):
    mug, tea, jam = (LINE | {"sku": sku} for sku in ("MUG", "TEA", "JAM"))
    gst = {"quantity": 1, "unit_price": 5, "taxes": [{"name": "GST", "rate": 5}]}
    [first] = send(api, upsert("A", mug, tea | {"discount": 1}, jam, gst, discount_percent=10))
    lines = mug, tea | {"quantity": 3}, gst, LINE

    matched, fresh = send(
        api, upsert("A", *lines, customer="Bo"), upsert("B", *lines, customer="Bo")
    )
    settle()

    order, twin = read(api, matched), read(api, fresh)
    kept = [first["added"][index] for index in (0, 1, 3)]
    assert [line["id"] for line in order["lines"]] == kept + matched["added"]
    for each in order, twin:
        for part in each, *each["lines"], each["totals"]:
            for name in "id", "reference", "generation", "created_at":
                part.pop(name, None)
    assert order == twin


def test_an_upsert_that_differs_in_nothing_changes_nothing(api):
    lines = LINE | {"sku": "A"}, LINE | {"sku": "B", "tax_rate": None, "taxes": [{"rate": 5}]}
    [first] = send(api, upsert("A", *lines, country="Germany"))
    settle()

    assert send(api, upsert("A", *lines[::-1], country="DE")) == [first | {"added": []}]
    assert read(api, first)["totals"]["state"] == "current"
    assert Change.objects.count() == 1


def test_racing_upserts_make_one_order(api):
    answers = at_once(*[partial(send, api, upsert("A", LINE), upsert("B", LINE))] * 4)
    assert len({tuple(result["id"] for result in results) for results in answers}) == 1
    assert (Order.objects.count(), Line.objects.count()) == (2, 2)


def test_one_key_covers_the_whole_request(api):
    order = new_order(api)
    body = {"edits": [{"order_id": order["id"], "add": [LINE]}, {"order_id": 999}, 5]}
    post = partial(api.post, "/edits", idempotency_key="k")

    first, *repeats = at_once(*[partial(post, body)] * 3)

    assert statuses(first.json()["results"]) == [202, 404, 422]
    assert all(repeat.content == first.content for repeat in repeats)
    assert post(body)["Idempotent-Replayed"] == "true"
    assert len(read(api, order)["lines"]) == 2
    assert "different request" in problem(post({"edits": body["edits"][:2]}), 422)


def test_an_upsert_needs_the_permission_to_add(api):
    order = new_order(api)
    group = Group.objects.get()
    group.permissions.remove(group.permissions.get(codename="add_order"))
    assert statuses(send(api, upsert("A"), {"order_id": order["id"]})) == [403, 202]


def test_a_request_past_the_limits_saves_nothing(api, monkeypatch):
    order = new_order(api, LINE, LINE, reference="A")
    item = {"order_id": order["id"], "add": [LINE]}
    assert "at most 1000" in problem(api.post("/edits", {"edits": [item] * 1001}), 422)
    assert "if_generation" in problem(api.post("/edits", {"edits": [item]}, if_match='"1"'), 422)
    monkeypatch.setattr(limits, "MAX_LINES_READ", 1)
    assert "Send fewer" in problem(api.post("/edits", {"edits": [item, upsert("A")]}), 413)
    assert read(api, order) == order
    assert send(api) == []


def test_the_limit_on_lines_counts_earlier_items(api, monkeypatch):
    order = new_order(api)
    monkeypatch.setattr(limits, "MAX_LINES", 2)
    add = {"order_id": order["id"], "add": [LINE]}
    swap = add | {"remove": [order["lines"][0]["id"]]}
    assert statuses(send(api, add, add, swap)) == [202, 422, 202]


def test_the_number_of_statements_does_not_depend_on_the_number_of_items(api):
    def cost(count):
        names = [f"{count}-{number}" for number in range(count)]
        orders = send(api, *(upsert(name, LINE, LINE) for name in names))
        items = [
            item
            for order, name in zip(orders, names, strict=True)
            for item in (
                {"order_id": order["id"], "add": [LINE], "remove": order["added"][:1]},
                upsert(name, LINE | {"quantity": 2}, customer="Bo"),
                upsert(f"new {name}", LINE),
            )
        ]
        with CaptureQueriesContext(connection) as statements:
            assert set(statuses(send(api, *items))) == {202}
        return len(statements)

    assert cost(1) == cost(333)


@pytest.mark.parametrize("lock", LOCKS)
@pytest.mark.parametrize("as_upsert", [False, True])
def test_a_locked_order_gets_503_and_holds_up_no_other(api, database, monkeypatch, lock, as_upsert):
    if database != "postgresql":
        pytest.skip("SQLite has one writer at a time")
    monkeypatch.setattr(edit, "LIST_LOCK_TIMEOUT_MS", 20)
    locked, free = new_order(api, reference="A"), new_order(api)
    item = {"order_id": locked["id"], "remove": [locked["lines"][0]["id"]]}
    with holding(lock, locked["id"]):
        results = send(api, upsert("A") if as_upsert else item, {"order_id": free["id"]})
    assert statuses(results) == [503, 202]
    assert read(api, locked) == locked
