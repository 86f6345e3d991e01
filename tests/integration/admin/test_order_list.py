import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from orders import editing
from orders.admin import actions, order_list
from orders.demo.samples import add_samples
from orders.editing import lifecycle
from orders.models import Line, Order, ShippingRate, TaxRate
from recalc.testing import settle
from tests.support.admin import LIST, Page, client_with, url_of
from tests.support.engine import drain_now
from tests.support.orders import add_line, line, make_order, totals

pytestmark = pytest.mark.django_db


@pytest.fixture
def listed(admin_client):
    return lambda query="": [o.pk for o in admin_client.get(LIST + query).context["cl"].result_list]


@pytest.fixture
def act(admin_client):
    def run(action, ids, query="", **more):
        data = {"action": action, "index": 0, "_selected_action": ids, **more}
        return Page(admin_client, admin_client.post(LIST + query, data, follow=True))

    return run


@pytest.fixture
def mixed():
    """A current, a failed, a pending and a confirmed order."""
    ids = make_order(), make_order(line(tax_rate=None)), make_order(line("7")), make_order()
    lifecycle.confirm(ids[3], actor="test")
    settle()
    add_line(ids[2])
    return ids


def statuses():
    return list(Order.objects.order_by("pk").values_list("status", flat=True))


def test_every_total_comes_with_its_state(admin_client, mixed):
    text = Page.open(admin_client, LIST).text
    for row in "Open €10.00 Current", "Open — Failed", "€7.00 Pending", "€10.00 Final":
        assert row in text
    TaxRate.objects.create(rate=5)
    cells = admin_client.get(f"{LIST}totals/?ids={mixed[1]},x").json()
    assert "Pending" in cells["rows"][str(mixed[1])]["state"]


def test_filters(listed, mixed):
    current, failed, pending, confirmed = mixed
    assert listed("?state=failed") == [failed]
    assert listed("?state=pending") == [pending]
    assert listed("?state=current&status=open") == [current]
    assert listed("?status=confirmed") == [confirmed]


def test_search(listed):
    first, second = make_order(reference="INV-77"), make_order(customer="Bäckerei SÜD")
    assert listed("?q=nv-7") == listed(f"?q=%23{first}") == [first]
    assert listed("?q=+süd+") == [second]
    assert listed("?q=%25") == listed("?q=ü(]^-\\") == listed(f"?q={'9' * 30}") == []


def test_an_old_reference_is_found_in_any_case(listed, monkeypatch):
    monkeypatch.setattr(order_list, "RECENT_ORDERS", 1)
    old, *_ = (make_order(reference=f"Web-aB{n}") for n in range(3))
    assert listed("?q=WEB-Ab0") == [old]


def test_a_search_says_when_it_has_left_out_older_orders(admin_client, listed, monkeypatch):
    monkeypatch.setattr(order_list, "RECENT_ORDERS", 2)
    old, *recent = (make_order(reference=f"INV-{n}") for n in range(3))
    assert listed("?q=inv") == recent[::-1]
    assert listed("?q=inv-0") == [old]
    assert len(listed(Page.open(admin_client, f"{LIST}?q=inv").link("everywhere"))) == 3


def test_paging_visits_each_order_once_and_counts_nothing(admin_client, listed):
    ids = [o.pk for o in Order.objects.bulk_create(Order(currency="EUR") for _ in range(520))]
    seen, query = [], "?status=open"
    with CaptureQueriesContext(connection) as queries:
        while query:
            page = admin_client.get(LIST + query).context["cl"]
            seen += [order.pk for order in page.result_list]
            query = page.older_url
    assert seen == ids[::-1]
    assert listed(page.newer_url) == seen[450:500]
    assert listed("?before=1") == seen[:50]
    assert not any("COUNT(" in query["sql"] for query in queries)
    assert "More than 500 orders" in Page.open(admin_client, LIST).text


def test_recalculate_and_retry_touch_only_what_they_should(act, mixed):
    def rises(action):
        before = [totals(each).generation for each in mixed]
        act(action, mixed)
        return [totals(each).generation - old for each, old in zip(mixed, before, strict=True)]

    assert rises("retry") == [0, 1, 0, 0]
    assert rises("recalculate") == [1, 1, 1, 0]
    assert "None of the selected orders is open and has failed" in act("retry", mixed).text


def test_confirm_takes_only_the_totals_that_were_shown(act, mixed):
    edited = make_order()
    lifecycle.cancel(make_order(), actor="test")
    settle()
    add_line(mixed[2])
    review = act("confirm", mixed[:1], "?q=", select_across=1)
    for reason in "It is confirmed", "It is cancelled", "being recalculated", "No tax rate":
        assert reason in review.text
    add_line(edited)
    settle()
    page = review.submit()
    assert statuses() == ["confirmed", "open", "open", "confirmed", "open", "cancelled"]
    assert "Confirmed 1 order." in page.text
    assert f"Could not confirm Order {edited}. The order or its total changed" in page.text


def test_confirm_refuses_a_total_that_a_rate_change_has_overtaken(admin_client):
    TaxRate.objects.create(rate=20)
    order_id = make_order(line(tax_rate=None))
    drain_now()
    settle()
    confirm_url = Page.open(admin_client, url_of(order_id)).link("/confirm/")
    review = Page.open(admin_client, confirm_url)
    assert "€12.00" in review.text
    TaxRate.objects.update(rate=5)
    assert "Could not confirm" in review.submit().text
    assert statuses() == ["open"]
    assert "since you saw it" in Page.open(admin_client, confirm_url).text


def test_cancel_freezes_no_other_total_than_the_one_shown(act, mixed):
    review = act("cancel", mixed[2:3])
    assert "€7.00 Pending" in review.text
    assert "Could not cancel" in review.submit().text
    assert statuses()[2] == "open"
    review = act("cancel", mixed[2:3])
    assert "€17.00 Current" in review.text
    assert "Cancelled 1 order" in review.submit().text


def test_cancel_and_delete_spare_confirmed_orders(act, mixed):
    settle()
    page = act("cancel", mixed[1:], "?status=open").submit()
    assert page.url == f"{LIST}?status=open"
    assert statuses() == ["open", "cancelled", "cancelled", "confirmed"]
    review = act("delete_selected", mixed)
    lifecycle.confirm(mixed[0], actor="test")
    assert "Deleted 2 orders" in review.submit().text
    assert statuses() == ["confirmed", "confirmed"]


def test_an_order_is_recalculated_and_deleted_from_its_page(admin_client):
    order_id = make_order()
    assert admin_client.get(url_of(order_id, "recalculate")).status_code == 405
    assert admin_client.post(url_of(order_id, "recalculate")).url == url_of(order_id)
    assert totals(order_id).generation == 2
    assert Page.open(admin_client, url_of(order_id, "delete")).submit().url == LIST
    assert not Line.objects.exists()


def test_actions_are_bounded(act, monkeypatch):
    ids = [make_order() for _ in range(7)]
    review = act("cancel", ids)
    for order_id in ids:
        add_line(order_id)
    assert "Could not cancel another 2 orders" in review.submit().text
    monkeypatch.setattr(actions, "TIME_LIMIT_S", -1)
    assert "Time ran out with 6 orders to go" in act("recalculate", ids).text
    monkeypatch.setattr(actions, "MAX_SELECTION", 6)
    assert "up to 6 orders" in act("delete_selected", ids[:1], select_across=1).text


def test_export_takes_all_that_match(admin_client):
    for reference in "KEEP-1", "KEEP-2", "OTHER":
        order_id = make_order(reference=reference)
    data = {"action": "export_csv", "index": 0, "_selected_action": order_id, "select_across": 1}
    text = client_with("view_order").post(f"{LIST}?q=keep", data).getvalue().decode()
    assert ("KEEP-1" in text, "KEEP-2" in text, "OTHER" in text) == (True, True, False)


def test_a_viewer_sees_everything_and_changes_nothing():
    order_id = make_order(line(description="Teapot", tax_rate=None), country="DE")
    settle()
    viewer = client_with("view_order")
    page = Page.open(viewer, url_of(order_id))
    assert page.inputs.keys() == {"csrfmiddlewaretoken"}
    for shown in "Teapot", "Germany", "Ask someone who may add a tax rate":
        assert shown in page.text
    for name in "change", "confirm", "cancel", "delete", "recalculate":
        assert viewer.post(url_of(order_id, name), {"order": f"{order_id},1"}).status_code == 403
    assert viewer.post(f"{LIST}add/").status_code == 403
    viewer.post(LIST, {"action": "recalculate", "index": 0, "_selected_action": order_id})
    assert totals(order_id).generation == 1


def test_each_page_needs_its_permission(client):
    order_id = make_order()
    nobody = client_with()
    pages = [url_of(order_id, name) for name in ("change", "history", "totals", "confirm")]
    for url in LIST, f"{LIST}totals/?ids={order_id}", *pages:
        assert nobody.get(url).status_code == 403
        assert client.get(url).url.startswith("/admin/login/")
    assert client_with("change_order").get(url_of(order_id, "delete")).status_code == 403
    assert Page.open(client_with("add_order"), f"{LIST}add/").submit().url == "/admin/"


def test_samples_price_themselves_and_leave_real_orders_behind(admin_client):
    real = make_order(reference="SAMPLE-1", customer="Sample: not one")
    add_samples()
    settle()
    assert not Order.objects.filter(totals__total=None).exists()
    assert not TaxRate.objects.exists()
    assert not ShippingRate.objects.exists()
    adopted, confirmed, played_with = Order.objects.filter(pk__gt=real).order_by("pk")
    editing.edit_order(adopted.pk, {"reference": "INV-1"}, actor="test")
    lifecycle.confirm(confirmed.pk, actor="test")
    add_line(played_with.pk)
    page = Page.open(admin_client, Page.open(admin_client, LIST).link("/delete/?ids")).submit()
    assert set(Order.objects.values_list("pk", flat=True)) == {real, adopted.pk, confirmed.pk}
    assert "Remove samples" not in page.text
