"""Exports show each order's state, stay text in a spreadsheet, and import back unchanged."""

import io
import threading
from datetime import date
from decimal import Decimal
from hashlib import sha256
from itertools import islice

import openpyxl
import pytest
from django.core.management import CommandError
from django.db import connection
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from orders import editing
from orders.editing import lifecycle
from orders.files import export, limits
from orders.files.columns import HEADER
from orders.files.text import escape, escape_codes, escape_typed, unescape
from orders.files.xlsx import stream_workbook
from orders.models import Line, Order, ShippingRate, TaxRate, Totals
from orders.models.orders import LINE_FIELDS, ORDER_FIELDS
from orders.queries import read
from recalc.testing import settle
from tests.integration.files.helpers import (
    cells_of,
    exported,
    exported_workbook,
    forget_orders,
    order,
    rows_of,
    sample,
)
from tests.support.orders import add_line, line, make_order, typed

TEXTS = [
    *("=SUM(A1)", "+1", "-x", "@home", "'90s", "''", " padded ", "end ", "\tx", " "),
    *('two\r\nlines, "quoted"\n', "a\rb", "e\u0301", "1.5E+10", "Total", "007", "#N/A"),
    *("'007", "1-2", "<r><t>x</r>", "_x0041_", "bell\a", "TRUE"),
]


@given(st.text() | st.text("'= \t-1E+"))
def test_escaping_is_undone_exactly(text):
    for escaped in escape(text), escape_codes(text), escape_typed(text):
        assert unescape(escaped) == text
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
    taxes = [{"name": "GST", "rate": "5"}, {"name": "QST", "rate": "9.975"}]
    lines = (
        line(tax_rate=None, discount_percent=Decimal("0.5")) | {"taxes": taxes},
        line("-5") | {"discountable": False},
    )
    new = {"tax_date": date(2020, 7, 1), "street": "1 Quay\r\nFlat 2", "city": "1-2"}
    money = {"cash_rounding": Decimal("0.05"), "shipping_amount": -1, "discount_percent": 3}
    new["metadata"] = {"note": '=1, "two"\n', "tags": ["007", 1.5, None, {"gift": True}]}
    make_order(*lines, **new, **money, shipping_tax_class="standard")
    lifecycle.confirm(make_order(*lines, **new, **money), actor="test")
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


FORMATS = {"csv": exported, "marked csv": lambda: exported("--bom"), "xlsx": exported_workbook}


@pytest.mark.parametrize("write", FORMATS.values(), ids=FORMATS)
def test_an_export_imports_back_as_the_orders_that_are_there(load, write):
    make_all_kinds()
    count = Order.objects.count()
    assert f"0 orders created with 0 lines, {count} skipped" in load(write())


def without_ids(text):
    return [row | {"id": "", "created_at": ""} for row in rows_of(text)]


@pytest.mark.parametrize("write", FORMATS.values(), ids=FORMATS)
def test_an_export_imports_unchanged_into_an_empty_database(load, write):
    make_all_kinds()
    before, text, file = contents(), exported(), write()
    forget_orders()
    load(file)
    settle()
    assert contents() == before
    assert without_ids(exported()) == without_ids(text)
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


def test_a_file_that_0_1_0_exported_imports(load):
    output = load(sample("exported-by-0.1.0"))
    assert "Columns not read" not in output
    settle()
    totals = Order.objects.order_by("id").values_list("status", "totals__tax", "totals__total")
    assert list(totals) == [
        ("confirmed", 0, 0),
        ("cancelled", 564, 4164),
        ("open", 0, 25),
        ("open", None, None),
    ]
    assert "4 skipped" in load(sample("exported-by-0.1.0"))


def test_a_frozen_order_whose_untaxed_shipping_has_no_taxable_amount(load):
    """As Stripe gives it."""
    order_id = make_order(line("100", 1, 8), reference="A", shipping_amount=10, shipping_tax_rate=0)
    lifecycle.confirm(order_id, actor="test")
    file = exported()
    assert '""taxable"":""10.00""' in file
    forget_orders()
    load(file.replace('""taxable"":""10.00""', '""taxable"":""0.00""'))
    assert (order("A").status, order("A").totals.total) == ("confirmed", 11800)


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
    monkeypatch.setattr("orders.files.rows.ORDERS_AT_ONCE", 3)
    monkeypatch.setattr(export, "PIECE_LENGTH", 500)
    monkeypatch.setattr(read, "LINES_AT_ONCE", 4)
    sizes = {"A": 1, "B": 9, "C": 4, "D": 2, "E": 2, "F": 3, "G": 1}
    for name, size in sizes.items():
        make_order(*[line()] * size, reference=name)
    pieces = list(export.export_response(Order.objects.order_by("-id"), "csv").streaming_content)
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

    def edit_then_read(**given):
        thread = threading.Thread(target=edit)
        thread.start()
        thread.join()
        return read_fields(**given)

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
    with pytest.raises(CommandError, match=r"ends in \.xlsx"):
        exported(str(tmp_path / "orders.xls"))
    exported(str(tmp_path / "orders.xlsx"))
    assert cells_of((tmp_path / "orders.xlsx").read_bytes())[0]["customer"] == "Café"


def test_a_workbook_has_typed_cells(db):
    order_id = make_order(line("9.95", 2, sku="=1+1"), reference="000123", postal_code="01067")
    settle()
    [row] = cells_of(exported_workbook())
    assert (row["reference"], row["postal_code"], row["sku"]) == ("000123", "01067", "=1+1")
    assert (row["id"], row["quantity"], row["unit_price"], row["total"]) == (
        order_id,
        2,
        9.95,
        19.9,
    )
    assert row["tax_exempt"] is False
    assert row["created_at"].date() == timezone.localdate(order("000123").created_at)


def test_a_workbook_starts_before_the_orders_are_read(db, django_assert_num_queries):
    make_order(reference="A")
    pieces = export.export_xlsx(Order.objects.all())
    with django_assert_num_queries(0):
        first = next(pieces)
    assert first.startswith(b"PK")
    assert [row["reference"] for row in cells_of(first + b"".join(pieces))] == ["A"]


def test_a_workbook_is_sent_while_it_is_written():
    codes = (sha256(bytes(number)).hexdigest() for number in range(5000))
    pieces = stream_workbook([(code,)] for code in codes)
    assert sum(map(len, islice(pieces, 3))) > 10_000
    assert len(list(codes)) > 2500


def test_no_cell_is_longer_than_a_spreadsheet_takes():
    [row] = cells_of(b"".join(stream_workbook([[("🍵" * 20_000,)]])))
    assert row["reference"] == "🍵" * 16_383


def test_a_workbook_of_no_orders_has_its_header(db):
    book = openpyxl.load_workbook(io.BytesIO(exported_workbook()))
    assert list(book["Orders"].values) == [HEADER]


def test_an_order_that_does_not_fit_starts_the_next_sheet(load, monkeypatch):
    monkeypatch.setattr(limits, "SHEET_ROWS", 4)
    for reference in "AB":
        make_order(line(), line(), reference=reference)
    content = exported_workbook()
    assert [row["reference"] for row in cells_of(content)] == ["A", "A"]
    assert "1 skipped" in load(content, "--sheet=Orders 2")
