"""Exports show each order's state, stay text in a spreadsheet, and import back unchanged."""

import threading

import pytest
from django.core.management import CommandError
from django.db import connection
from hypothesis import given
from hypothesis import strategies as st

from orders import editing
from orders.editing import lifecycle
from orders.files import export
from orders.files.text import escape, unescape
from orders.models import Line, Order, ShippingRate, TaxRate, Totals
from orders.models.orders import LINE_FIELDS, ORDER_FIELDS
from orders.queries import read
from recalc.testing import settle
from tests.integration.files.helpers import exported, order, rows_of
from tests.support.orders import add_line, line, make_order, typed

TEXTS = [
    *("=SUM(A1)", "+1", "-x", "@home", "'90s", "''", " padded ", "end ", "\tx", " "),
    *('two\r\nlines, "quoted"\n', "a\rb", "e\u0301", "1.5E+10", "Total", "007", "#N/A"),
]


@given(st.text() | st.text("'= \t-1E+"))
def test_escaping_is_undone_exactly(text):
    assert unescape(escape(text)) == text
    assert not escape(text).lstrip().startswith(("=", "+", "-", "@"))


def test_an_apostrophe_that_marks_nothing_stays():
    assert unescape("'90s poster") == "'90s poster"


def make_all_kinds():
    TaxRate.objects.create(rate=20)
    ShippingRate.objects.create(method="post", currency="EUR", amount=4)
    for text in TEXTS:
        make_order(line(sku=text, description=text), reference=text, customer=text)
    make_order(line(), line())
    make_order(line(), line())
    editing.create_order({"currency": "JPY"}, actor="test")
    make_order(line("1.234", "-2.5", discount="0.125", weight_grams=7), currency="KWD")
    address = {"country": "US", "region": "CA", "postal_code": "02134"}
    make_order(
        tax_exempt=True, discount_amount=1, shipping_amount=0, shipping_tax_rate=5, **address
    )
    by_table = line(tax_rate=None)
    for included in False, True:
        fields = {"shipping_method": "post", "discount_percent": 10, "prices_include_tax": included}
        lifecycle.confirm(make_order(by_table, line(), **fields), actor="test")
    lifecycle.cancel(make_order(by_table, reference="C"), actor="test")
    lifecycle.cancel(make_order(line(tax_rate=None, tax_class="rare")), actor="test")
    settle()


def contents():
    orders = Order.objects.order_by("id").values_list("status", *ORDER_FIELDS)
    return list(orders), list(Line.objects.order_by("id").values_list(*LINE_FIELDS))


def forget_orders():
    with connection.cursor() as cursor:
        for table in "line", "totals", "importkey", "order":
            cursor.execute(f"DELETE FROM orders_{table}")


def test_an_export_imports_back_as_the_orders_that_are_there(load):
    make_all_kinds()
    count = Order.objects.count()
    assert f"0 orders created with 0 lines, {count} skipped" in load(exported())


def test_an_export_imports_unchanged_into_an_empty_database(load):
    make_all_kinds()
    before, file = contents(), exported()
    forget_orders()
    load(file)
    settle()
    assert contents() == before
    assert exported() == file
    assert "0 orders created" in load(file)


def test_frozen_totals_survive_other_rates_but_not_other_lines(load, refusal):
    rate = TaxRate.objects.create(rate=20)
    lifecycle.confirm(make_order(line("77", tax_rate=None), reference="A"), actor="test")
    file = exported()
    forget_orders()
    rate.rate = 25
    rate.save()
    assert "do not follow from its lines" in refusal(file.replace(",77,", ",78,"))
    assert "do not follow from its lines" in refusal(file.replace(",92.40,", ",92.41,"))
    assert "keeps the file's totals" in load(file)
    assert (order("A").status, order("A").totals.total) == ("confirmed", 9240)


def test_figures_show_only_while_current(db):
    current, edited = make_order(reference="current"), make_order(reference="edited")
    make_order(line(tax_rate=None), reference="failed")
    settle()
    add_line(edited)
    shown = {row["reference"]: (row["state"], row["total"]) for row in rows_of(exported())}
    assert shown == {
        "current": ("current", "10.00"),
        "edited": ("pending", ""),
        "failed": ("failed", ""),
    }
    [failed] = rows_of(exported("--state=failed", "--status=open"))
    assert "No tax rate" in failed["error"]
    assert Totals.objects.get(pk=current).total == 1000


def test_an_order_that_a_rate_change_has_not_reached_is_pending(db):
    rate = TaxRate.objects.create(rate=20)
    make_order(line(tax_rate=None))
    settle()
    rate.rate = 25
    rate.save()
    [row] = rows_of(exported())
    assert (row["state"], row["total"]) == ("pending", "")


def test_orders_stay_whole_across_pages(db, monkeypatch):
    monkeypatch.setattr(export, "ORDERS_AT_ONCE", 3)
    monkeypatch.setattr(export, "PIECE_LENGTH", 500)
    monkeypatch.setattr(read, "LINES_AT_ONCE", 4)
    sizes = {"A": 1, "B": 9, "C": 4, "D": 2, "E": 2, "F": 3, "G": 1}
    for name, size in sizes.items():
        make_order(*[line()] * size, reference=name)
    pieces = list(export.export_response(Order.objects.order_by("-id")).streaming_content)
    assert len(pieces) > 3
    rows = rows_of(b"".join(pieces).decode("utf-8-sig"))
    assert [row["reference"] for row in rows] == [
        n for n, size in sizes.items() for _ in range(size)
    ]


def test_an_edit_during_the_read_is_neither_blocked_nor_half_seen(transactional_db, monkeypatch):
    order_id, read_fields = make_order(customer="before"), read._orders

    def edit():
        editing.edit_order(order_id, typed({"customer": "after"}), add=[line()], actor="test")
        connection.close()

    def edit_then_read(ids):
        thread = threading.Thread(target=edit)
        thread.start()
        thread.join()
        return read_fields(ids=ids)

    monkeypatch.setattr(read, "_orders", edit_then_read)
    assert [row["customer"] for row in rows_of(exported())] == ["before"]
    assert Order.objects.get().customer == "after"


def test_a_named_file_is_written_once(db, tmp_path):
    make_order(customer="Café")
    path = tmp_path / "orders.csv"
    exported(str(path), "--bom")
    assert path.read_bytes() == exported().encode("utf-8-sig")
    with pytest.raises(CommandError, match="File exists"):
        exported(str(path))
    with pytest.raises(CommandError, match="exported as CSV"):
        exported(str(tmp_path / "orders.xlsx"))
