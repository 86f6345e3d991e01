"""Typing into the order page, and reading it."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

import recalc
from orders import editing, limits
from orders.demo.samples import add_samples
from orders.editing import lifecycle
from orders.models import Change, Line, Order
from orders.totals.job import totals_job
from recalc.testing import settle
from tests.support.admin import LIST, Page, client_with, url_of
from tests.support.orders import add_line, line, make_order, quantities, totals

pytestmark = pytest.mark.django_db


def test_a_new_order_starts_in_the_last_real_order_s_currency(admin_client):
    add_samples()
    assert Page.open(admin_client, f"{LIST}add/").inputs["currency"] == ""
    make_order(currency="SEK")
    assert Page.open(admin_client, f"{LIST}add/").inputs["currency"] == "SEK"


def test_one_save_is_one_edit(visit):
    order_id = make_order(line(), line(), line())
    settle()
    page = visit(order_id)
    typed = {"lines-0-quantity": "5", "lines-1-DELETE": "on", "customer": "Depot"}
    page = page.submit(typed | page.new_lines({"unit_price": "2", "quantity": "7"}, {}))
    assert quantities(order_id) == [5, 1, 7]
    assert totals(order_id).generation == 2
    assert Change.objects.get(generation=2).actor == "admin"
    assert "Out of date" in page.text


def test_saving_an_untouched_form_changes_nothing(visit):
    order_id = make_order(line("0.123456", description=" two\nrows ", discount="0.01"), line())
    assert "nothing to save" in visit(order_id).submit().text
    assert totals(order_id).generation == 1


def test_emptying_a_field_restores_its_default(visit):
    order_id = make_order(line(discount=1, tax_class="food"), reference="A")
    visit(order_id).submit({"lines-0-discount": "", "lines-0-tax_class": "", "reference": ""})
    stored = Line.objects.values_list("discount", "tax_class", "order__reference").get()
    assert stored == (0, "standard", None)


@pytest.mark.parametrize(
    ("typed", "field", "message"),
    [
        ({"lines-1-discount": "11"}, "lines-1-discount", "cannot be more than"),
        ({"lines-1-discount": "-1"}, "lines-1-discount", "greater than or equal to 0"),
        ({"lines-1-quantity": "1,5"}, "lines-1-quantity", "with no comma"),
        ({"lines-1-quantity": "NaN"}, "lines-1-quantity", "Enter a number"),
        ({"lines-1-quantity": ""}, "lines-1-quantity", "required"),
        ({"lines-1-unit_price": "0.1234567"}, "lines-1-unit_price", "6 decimal places"),
        ({"lines-1-tax_rate": "101"}, "lines-1-tax_rate", "less than or equal to 100"),
        ({"lines-1-weight_grams": "-1"}, "lines-1-weight_grams", "greater than or equal"),
        ({"lines-1-weight_grams": "1000000001"}, "lines-1-weight_grams", "less than or equal"),
        ({"lines-2-discount": "0.001"}, "lines-2-discount", "more decimals than EUR"),
        ({"reference": "TAKEN"}, "reference", "Another order has"),
        ({"country": "DE", "region": "CA"}, "region", "not a region of DE"),
        ({"discount_amount": "1"}, "discount_amount", "discount percent or discount amount"),
    ],
)
def test_an_error_marks_its_field_and_keeps_what_was_typed(visit, typed, field, message):
    make_order(reference="TAKEN")
    order_id = make_order(line(), line(), discount_percent=5)
    page = visit(order_id)
    typed = page.new_lines({"unit_price": "4"}) | {"lines-0-quantity": "9"} | typed
    page = page.submit(typed)
    assert page.invalid == {field}
    assert message in page.text
    assert page.inputs.items() >= {name: str(value) for name, value in typed.items()}.items()
    assert quantities(order_id) == [1, 1]


def test_a_full_backlog_keeps_what_was_typed(visit, admin_client, monkeypatch):
    order_id = make_order()

    def refuse(key=None):
        raise recalc.BacklogFullError

    monkeypatch.setattr(totals_job, "admit", refuse)
    for form in visit(order_id), Page.open(admin_client, f"{LIST}add/"):
        page = form.submit(customer="Depot")
        assert "Save again in a moment" in page.text
        assert page.inputs["customer"] == "Depot"
    assert Order.objects.get().customer == ""


def test_the_largest_order_is_paged_searched_and_saved_in_few_queries(visit):
    small = make_order()
    large = make_order(*(line(sku=f"S{n}-") for n in range(1, limits.MAX_LINES + 1)))
    counts = []
    for order_id in small, small, large:
        with CaptureQueriesContext(connection) as queries:
            page = visit(order_id, "?page=300").submit({"lines-0-quantity": len(counts) + 2})
        counts.append(len(queries))
    assert counts[1] == counts[2]
    assert page.url.endswith("?page=300")
    assert Line.objects.get(quantity=4).sku == "S14951-"
    for query in "?find=s777-", "?find=%23777":
        found = visit(large, query)
        assert (found.inputs["lines-TOTAL_FORMS"], found.inputs["lines-0-sku"]) == ("1", "S777-")
    assert "at most 20,000 lines" in page.submit(page.new_lines({"unit_price": "1"})).text


def test_the_fullest_form_fits_the_field_limit_and_leads_to_the_new_lines(visit):
    order_id = make_order(*[line()] * 60)
    page = visit(order_id)
    full = dict.fromkeys(["sku", "description", "unit_price", "discount"], "1")
    typed = page.new_lines(*[full | {"weight_grams": "1", "tax_rate": "1"}] * 50)
    page = page.submit(typed | {f"lines-{n}-DELETE": "on" for n in range(5)})
    assert len(quantities(order_id)) == 105
    assert page.url.endswith("?page=3")


def test_the_history_tells_who_changed_what_and_outlives_the_order(visit, admin_client):
    order_id = make_order(line(sku="A"), country="DE")
    editing.edit_order(order_id, add=[line("2.5", 3, sku="B")] * 23, actor="the shop")
    visit(order_id).submit({"country": "FR", "lines-0-DELETE": "on"})
    lifecycle.delete(order_id, actor="test")
    text = Page.open(admin_client, url_of(order_id, "history")).text
    assert "admin Edited Country: Germany → FranceRemoved a line, A. 1 × €10.00" in text
    assert "the shop Edited Added a line, B. 3 × €2.50" in text
    assert text.count("Added a line, B") == 23
    assert "test Deleted" in text


def test_text_is_never_markup(admin_client):
    text = "<b>x</b>"
    fields = {"sku": text, "description": text, "tax_class": text, "tax_rate": None}
    order_id = make_order(line(**fields), reference=text, customer=text)
    add_line(order_id, **fields)
    settle()
    pages = [url_of(order_id, page) for page in ("change", "history", "confirm", "totals")]
    for client in admin_client, client_with("view_order", "change_order"):
        for url in LIST, *pages:
            html = Page.open(client, url).html
            assert "&lt;b&gt;x" in html
            assert text not in html
    assert text not in Page.open(client_with("view_order"), pages[0]).html


@pytest.mark.parametrize("order_id", ["999", "x", "9" * 30])
@pytest.mark.parametrize("page", ["change", "history", "confirm", "delete"])
def test_an_unknown_order_leads_to_the_list(admin_client, order_id, page):
    assert "no such order" in Page.open(admin_client, url_of(order_id, page)).text
