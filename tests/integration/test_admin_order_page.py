from decimal import Decimal

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

import recalc
from orders import editing, lifecycle, limits
from orders.admin import order_page
from orders.models import Change, Line, Order, TaxRate
from orders.repricing import reprice_next_chunk
from orders.totals import totals_job
from recalc.testing import settle
from tests.support.admin import LIST, Page, client_with, url_of
from tests.support.orders import add_line, line, make_order, totals

pytestmark = pytest.mark.django_db


@pytest.fixture
def visit(admin_client):
    return lambda order_id, query="": Page.open(admin_client, url_of(order_id) + query)


def quantities(order_id):
    lines = Line.objects.filter(order_id=order_id).order_by("pk")
    return list(lines.values_list("quantity", flat=True))


def edit_line(order_id, index, **changes):
    line_id = Line.objects.filter(order_id=order_id).order_by("pk")[index].pk
    editing.edit_order(order_id, update=[{"id": line_id, **changes}], actor="the shop")


def test_a_new_order_is_shown_as_pending_and_then_with_its_totals(admin_client):
    page = Page.open(admin_client, f"{LIST}add/").submit(
        {"lines-0-quantity": "3", "lines-0-unit_price": "1000", "lines-0-tax_rate": "20"},
        currency="GBP",
        country="GB",
    )
    order = Order.objects.get()
    assert page.url == url_of(order.pk)
    assert "Recalculating" in page.text
    assert "Confirm…" not in page.text
    settle()
    panel = Page.open(admin_client, url_of(order.pk, "totals") + "?since=1").text
    assert "Current" in panel
    assert "Tax £600.00 20% of £3,000.00 £600.00 Total £3,600.00" in panel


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


def test_a_stale_form_saves_nothing_and_a_second_save_keeps_both_edits(visit):
    order_id = make_order(line(sku="A"), line(sku="B"))
    stale = visit(order_id)
    edit_line(order_id, 0, quantity=Decimal(4))
    editing.edit_order(order_id, {"customer": "Depot"}, add=[line(quantity=6)], actor="the shop")
    typed = {"lines-1-quantity": "2", "tax_exempt": "on"}
    page = stale.submit(typed | stale.new_lines({"unit_price": "1", "quantity": "8"}))
    assert quantities(order_id) == [4, 1, 6]
    assert "someone else changed this order" in page.text
    assert "the shop" in page.text
    assert "Changed A. Quantity: 1 → 4" in page.text
    page.submit()
    assert quantities(order_id) == [4, 2, 6, 8]
    assert Order.objects.values_list("customer", "tax_exempt").get() == ("Depot", True)


def test_a_stale_form_marks_each_clash(visit):
    order_id = make_order(line(), line(), line(), line())
    stale = visit(order_id)
    # Through the ORM, which leaves no history.
    first, second, third, fourth = Line.objects.order_by("pk").values_list("pk", flat=True)
    Line.objects.filter(pk__in=[first, third]).update(quantity=4)
    Line.objects.filter(pk__in=[second, fourth]).delete()
    page = stale.submit(
        {"lines-0-quantity": "2", "lines-1-quantity": "3"}
        | {"lines-2-DELETE": "on", "lines-3-DELETE": "on"}
    )
    assert quantities(order_id) == [4, 4]
    assert page.invalid == {"lines-0-quantity"}
    assert "Someone else set this to 4" in page.text
    assert "Someone else changed this line, which you are removing" in page.text
    assert "Someone else removed this line" in page.text
    assert page.inputs["lines-2-quantity"] == "3"
    page.submit()
    assert quantities(order_id) == [2]


def test_a_recalculation_does_not_make_a_form_stale(visit):
    order_id = make_order()
    page = visit(order_id)
    editing.recalculate(order_id, actor="test")
    page.submit({"lines-0-quantity": "2"})
    assert quantities(order_id) == [2]


def test_an_edit_between_the_check_and_the_write_is_not_overwritten(visit, monkeypatch):
    order_id = make_order()
    page, read = visit(order_id), order_page.read_order

    def read_then_edit(*args):
        stored = read(*args)
        monkeypatch.undo()
        edit_line(order_id, 0, quantity=Decimal(4))
        return stored

    monkeypatch.setattr(order_page, "read_order", read_then_edit)
    assert "Someone else set this to 4" in page.submit({"lines-0-quantity": "2"}).text
    assert quantities(order_id) == [4]


@pytest.mark.parametrize(
    ("step", "fate"),
    [
        (lifecycle.confirm, "confirmed"),
        (lifecycle.cancel, "cancelled"),
        (lifecycle.delete, "deleted"),
    ],
)
def test_a_form_that_comes_too_late_keeps_what_was_typed(visit, step, fate):
    order_id = make_order()
    page = visit(order_id)
    step(order_id, actor="test")
    page = page.submit({"lines-0-quantity": "2"})
    assert f"was {fate} after you opened it" in page.text
    assert page.inputs["lines-0-quantity"] == "2"
    assert 2 not in quantities(order_id)


def test_saving_a_confirmed_order_after_a_rate_change_changes_no_figure(visit):
    rate = TaxRate.objects.create(rate=20)
    order_id = make_order(line("100", tax_rate=None))
    opened_earlier = visit(order_id)
    lifecycle.confirm(order_id, actor="test")
    before = vars(totals(order_id)) | {"_state": None}
    rate.rate = 5
    rate.save()
    page = visit(order_id)
    assert page.inputs.keys() == {"csrfmiddlewaretoken"}
    page.submit(_save="Save")
    opened_earlier.submit({"lines-0-quantity": "2"})
    settle()
    assert vars(totals(order_id)) | {"_state": None} == before
    assert "Final" in page.text
    assert "Total €120.00" in visit(order_id).text


def test_one_order_s_form_is_not_taken_for_another_s(visit):
    first, second = make_order(), make_order()
    page = visit(second).submit(visit(first).inputs, customer="Depot")
    assert "Nothing was saved" in page.text
    assert not Order.objects.exclude(customer="").exists()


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


def test_a_missing_weight_leads_to_the_lines_that_lack_one(visit, admin_client):
    rate = {"method": "post", "currency": "EUR", "per_kg": "1", "amount": "0"}
    order_id = make_order(line(weight_grams=5), line(sku="BARE"), shipping_method="post")
    settle()
    form = Page.open(admin_client, visit(order_id).link("shippingrate/add/?"))
    assert form.inputs.items() >= {"method": "post", "currency": "EUR"}.items()
    form.submit(rate)
    while reprice_next_chunk():
        pass
    settle()
    page = Page.open(admin_client, visit(order_id).link("unweighed"))
    assert (page.inputs["lines-TOTAL_FORMS"], page.inputs["lines-0-sku"]) == ("1", "BARE")


def test_a_passing_failure_is_shown_while_it_is_retried(visit, monkeypatch):
    order_id = make_order()

    def fail(data):
        raise recalc.TransientError("The tax service is down.")

    monkeypatch.setattr(totals_job, "compute", fail)
    settle()
    assert "is being tried again by itself. The tax service is down." in visit(order_id).text


def test_the_page_says_when_nothing_can_recalculate(visit):
    order_id = make_order()
    assert "No worker is running" in visit(order_id).text


def test_the_page_says_when_redis_is_down(visit, monkeypatch):
    monkeypatch.setattr(order_page, "workers_running", lambda: None)
    assert "Redis cannot be reached" in visit(make_order()).text


def test_old_figures_keep_their_own_currency(visit):
    order_id = make_order(line("12.50"))
    settle()
    page = visit(order_id).submit(currency="JPY")
    assert "Out of date: from before the latest change Subtotal €12.50" in page.text


@pytest.mark.parametrize(
    ("exempt", "shown"),
    [(False, "Tax (included) €2.00"), (True, "Included tax, taken out -€2.00 Total €10.00")],
)
def test_included_tax_is_explained(visit, exempt, shown):
    order_id = make_order(line("12", tax_rate=20), prices_include_tax=True, tax_exempt=exempt)
    settle()
    assert shown in visit(order_id).text


def test_the_panel_tells_of_another_s_edit_and_of_a_deletion(admin_client):
    order_id = make_order()
    url = url_of(order_id, "totals") + "?since=1"
    add_line(order_id)
    settle()
    panel = Page.open(admin_client, url).text
    assert "has changed since you opened it" in panel
    assert "Confirm" not in panel
    lifecycle.delete(order_id, actor="test")
    assert "has been deleted" in Page.open(admin_client, url).text


def test_the_history_tells_who_changed_what_and_outlives_the_order(visit, admin_client):
    order_id = make_order(line(sku="A"), country="DE")
    editing.edit_order(order_id, add=[line("2.5", 3, sku="B")] * 23, actor="the shop")
    visit(order_id).submit({"country": "FR", "lines-0-DELETE": "on"})
    lifecycle.delete(order_id, actor="test")
    text = Page.open(admin_client, url_of(order_id, "history")).text
    assert "admin Edited Country: Germany → FranceRemoved A: 1 × 10" in text
    assert "the shop Edited Added B: 3 × 2.5" in text
    assert "Added 3 more" in text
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


@pytest.mark.django_db(transaction=True)
def test_pricing_in_the_request_happens_outside_any_transaction(admin_client, monkeypatch):
    order_id = make_order()
    settle()
    compute, locked = totals_job.compute, []
    monkeypatch.setattr(
        totals_job,
        "compute",
        lambda data: locked.append(connection.in_atomic_block) or compute(data),
    )
    Page.open(admin_client, url_of(order_id, "confirm")).submit()
    assert locked == [False]
