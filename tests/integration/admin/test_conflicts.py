"""A form that is saved after the order has moved on."""

from decimal import Decimal

import pytest

from orders import editing
from orders.admin import order_page
from orders.editing import lifecycle
from orders.models import Line, Order, TaxRate
from recalc.testing import settle
from tests.support.orders import line, make_order, quantities, totals

pytestmark = pytest.mark.django_db


def edit_line(order_id, index, **changes):
    line_id = Line.objects.filter(order_id=order_id).order_by("pk")[index].pk
    editing.edit_order(order_id, update=[{"id": line_id, **changes}], actor="the shop")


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
    assert "Changed line 1, A. Quantity: 1 → 4" in page.text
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
    assert "Line 2, which you edited, was removed" in page.text
    page.submit()
    assert quantities(order_id) == [2, 3]


def test_a_recalculation_does_not_make_a_form_stale(visit):
    order_id = make_order()
    page = visit(order_id)
    editing.recalculate(order_id, actor="test")
    page.submit({"lines-0-quantity": "2"})
    assert quantities(order_id) == [2]


def test_an_edit_between_the_check_and_the_write_is_not_overwritten(visit, monkeypatch):
    order_id = make_order()
    page, read = visit(order_id), order_page.view_order

    def read_then_edit(*args):
        stored = read(*args)
        monkeypatch.undo()
        edit_line(order_id, 0, quantity=Decimal(4))
        return stored

    monkeypatch.setattr(order_page, "view_order", read_then_edit)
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
