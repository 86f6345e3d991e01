"""Files as people save them give the same orders as a clean one, or a message with the cause."""

import io
import zipfile
from datetime import date
from decimal import Decimal

import pytest

from orders.files import limits
from orders.models import Order
from recalc.testing import settle
from tests.integration.files.helpers import HEADER, lines_of, order, sample, workbook

CLEAN = (
    "reference,currency,country,description,quantity,unit_price\n"
    "A,EUR,DE,Café,2,1234.5\nB,EUR,FR,Tea,-6,2.55\nA,EUR,DE,Mug,1,0.125\n"
)
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SAVED_AS = {
    "semicolons and decimal commas": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1234,5", "1.234,5"),
    "thousands spaces": SEMICOLONS.replace("1234,5", "1\xa0234,5"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.50"'),
    "a separator line": f"sep=;\n{SEMICOLONS}",
    "tabs": CLEAN.replace(",", "\t"),
    "a byte-order mark": f"\ufeff{CLEAN}",
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "other headers": CLEAN.replace("reference", " Invoice No ").replace("unit_price", "UNIT PRICE"),
    "empty rows": CLEAN.replace("\nB", "\n\n  \n,,,,,\nB") + ",,\n",
    "a title": f"Orders; all of them\nCurrency,EUR\n\n{CLEAN}",
    "country names": CLEAN.replace("DE", "germany").replace("FR", "France"),
    "padding": CLEAN.replace(",", " , ").replace("\nA", "\n A"),
    "separate accents": CLEAN.replace("é", "e\u0301"),
    "brackets": CLEAN.replace("-6", "(6)"),
    "a typographic minus": CLEAN.replace("-6", "−6.0"),
    "a float's noise": CLEAN.replace("2.55", "2.5499999999999998"),
    "a column of line numbers": CLEAN.replace("\n", ",1\n").replace("price,1", "price,Line item"),
    "an exponent": CLEAN.replace("1234.5", "1.2345E+03"),
}


@pytest.mark.parametrize("content", [CLEAN, *SAVED_AS.values()], ids=["clean", *SAVED_AS])
def test_a_file_as_people_save_it(load, content):
    load(content)
    assert list(Order.objects.order_by("id").values_list("reference", "country")) == [
        ("A", "DE"),
        ("B", "FR"),
    ]
    shown = "description", "quantity", "unit_price"
    assert lines_of("A", *shown) == [("Café", 2, Decimal("1234.5")), ("Mug", 1, Decimal("0.125"))]
    assert lines_of("B", *shown) == [("Tea", -6, Decimal("2.55"))]


def priced(separator, *prices):
    rows = [["reference", "currency", "quantity", "unit_price"]]
    rows += [["A", "EUR", "1", f'"{price}"'] for price in prices]
    return "\n".join(separator.join(row) for row in rows)


@pytest.mark.parametrize(
    "content",
    [
        priced(",", "1,234"),
        priced(",", "1,234", "2.50"),
        priced(";", "1,234"),
        priced(";", "1.234"),
        priced(";", "1.234", "2,50"),
        priced(",", "1.234", "2,50"),
        priced(";", "1,234", "2,50", "2.50"),
    ],
)
def test_an_ambiguous_number_is_refused(refusal, content):
    message = refusal(content)
    assert "Row 2, column unit_price" in message
    assert "ambiguous" in message
    assert "--decimal-mark" in message


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        (priced(",", "1,234"), ["--decimal-mark=point"], "1234"),
        (priced(",", "1,234"), ["--decimal-mark=comma"], "1.234"),
        (priced(";", "1,234", "2,50"), [], "1.234"),
        (priced(";", "1.234", "2.50"), [], "1.234"),
        (priced(",", "1.234"), [], "1.234"),
    ],
)
def test_an_option_or_the_other_numbers_settle_it(load, content, options, expected):
    load(content, *options)
    assert lines_of("A", "unit_price")[0] == Decimal(expected)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_needs_its_option(load, refusal, encoding):
    assert "--encoding" in refusal(CLEAN.encode(encoding))
    load(CLEAN.encode(encoding), "--encoding", encoding)
    assert lines_of("A", "description")[0] == "Café"


def test_other_headers_and_values_are_mapped(load, refusal):
    content = "Nr;Land;Staat;Menge;Preis;Notiz\n7;EIRE;none;2;3,50;x\n"
    assert "--column quantity=HEADER" in refusal(content, "--currency=EUR")
    pairs = "reference=Nr", "country=land", "region=Staat", "quantity=Menge", "unit_price=Preis"
    options = ["--currency=EUR", *(f"--column={pair}" for pair in pairs)]
    assert "--alias EIRE=" in refusal(content, *options)
    assert "--alias region:none=" in refusal(content, *options, "--alias=eire=IE")
    output = load(content, *options, "--alias=eire=IE", "--alias=none=")
    assert "Columns not read: Notiz." in output
    assert (order("7").country, lines_of("7", "unit_price")) == ("IE", [Decimal("3.5")])


def test_an_alias_may_be_for_one_field(load):
    content = "reference,country,region,quantity,price\nA,MX,NL,1,1\nB,NL,,1,1\n"
    load(content, "--currency=EUR", "--alias=region:NL=NLE")
    assert (order("A").region, order("B").country) == ("NLE", "NL")


@pytest.mark.parametrize(
    ("header", "cell", "expected"),
    [
        ("CustomerID", "17850.0", "17850"),
        ("Customer ID", "17850,0", "17850"),
        ("CustomerID", "17850", "17850"),
        ("customer", "Web 2.0", "Web 2.0"),
    ],
)
def test_a_customer_number_is_the_same_however_it_was_saved(load, header, cell, expected):
    load(f"InvoiceNo;{header};Quantity;UnitPrice\nA;{cell};1;1\n", "--currency=GBP")
    assert order("A").customer == expected


def test_a_note_below_the_table_is_no_order(load, refusal):
    content = "reference,country,quantity,price\nA,DE,1,1\nNo lines yet,DE,,\n"
    message = refusal(f"{content}Printed on Monday,,,\n", "--currency=EUR")
    assert 'Row 4, column reference: "Printed on Monday" is alone on its row' in message
    assert "2 orders created with 1 line" in load(content, "--currency=EUR")


FAULTS = [
    ("B,EUR,5.01235E+12,1,1,0", 'column sku: "5.01235E+12" is a long number'),
    ("#REF!,EUR,X,1,1,0", "error value"),
    ("B,EUR,X,1,123456789.1234561,0", "more than 6 decimals"),
    ("B,EUR,X,1,NaN,0", 'Row 3, column unit_price: "NaN" is not a number'),
    ("B,EUR,X,1,£2,0", 'column unit_price: "£2" is not a number of EUR'),
    ("B,EUR,X,1,2 kg,0", '"2 kg" is not a number of EUR'),
    ("B,EUR,X,€1,2,0", "is not a number"),
    ("B,EUR,X,1,2%,0", "is not a number"),
    ("B,EUR,X,1,,0", "Row 3, column unit_price: The unit price is missing"),
    ("B,EUR,X,0.00001,1,0", "more than 4 decimals"),
    ("B,EUR,X,1e99,1,0", "must be between"),
    ("B,EUR,X,1,1,101", "Row 3, column tax_rate"),
    ("B,EUR,X,999999999,999999,0", "must stay below"),
    (f"B,EUR,{'X' * 65},1,1,0", "longer than 64 characters"),
    ("B,EUR,X\0,1,1,0", "NUL"),
    ("B,,X,1,1,0", "--currency"),
    ("A,USD,X,1,1,0", 'Row 3, column currency: "USD" differs from "EUR"'),
    (",EUR,X,1,1,0", "Row 3, column reference: The order's reference is missing"),
    ("5.36365E+11,EUR,X,1,1,0", "cut short"),
    ("Total,EUR,,1,1,", "row of totals"),
    ("B,EUR,X,1,2,55,", "Row 3: The header has 6 cells, and this row 7"),
    ("B,EUR,X,1,2", "and this row 5"),
    ('B,EUR,"X,1,1,0\nC,EUR,X,1,1,0', "Row 3: This is not valid CSV"),
    ("B," + "x" * 200_000, "longer than 131,072"),
    ("B," * 600_000, "A row is longer"),
]


@pytest.mark.parametrize(("row", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_a_faulty_row_imports_nothing(refusal, row, message):
    assert message in refusal(f"{HEADER}A,EUR,X,1,1,0\n{row}\n")
    assert not Order.objects.exists()


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", [], "The file is empty"),
        (b"\xd0\xcf\x11\xe0", [], "Save it as XLSX"),
        (b"PK\x03\x04 and no more", [], "damaged"),
        ("reference,quantity,price,unit_price\n", [], "--column unit_price=HEADER"),
        (HEADER, ["--column=colour=sku"], "not a field"),
        (HEADER, ["--column=sku=Code"], 'no column named "Code"'),
        ("reference,quantity,price,tax_date\nA,1,1,01/02/2024", ["--currency=EUR"], "year first"),
        ("reference,quantity,price,taxes\nA,1,1,GST", ["--currency=EUR"], "a list such as"),
        ("reference,quantity,price,stated_tax\nA,1,1,{}", ["--currency=EUR"], "Empty it"),
        ("reference,quantity,price,discount,Discount %\nA,1,9,2,5", ["--currency=EUR"], "not both"),
        (HEADER, ["--alias=EIRE"], "FROM=TO"),
        (HEADER, ["--currency=Euro"], "--currency"),
        (HEADER, ["--tax-rate=120"], "--tax-rate"),
        (HEADER, ["--encoding=hex"], "not an encoding"),
        (HEADER, ["--confirm"], "no total column"),
        (HEADER + 'A,EUR,X,1,"2,5",0', ["--decimal-mark=point"], "does not fit"),
    ],
)
def test_a_faulty_file_or_option(refusal, content, options, message):
    assert message in refusal(content, *options)


def test_errors_are_grouped_and_capped(refusal):
    assert "Rows 2, 3, 4, 5, 6 and 295 more" in refusal(HEADER + "A,EUR,X,1,free,0\n" * 300)
    message = refusal(HEADER + "".join(f"A,EUR,X,1,x{number},0\n" for number in range(300)))
    assert message.count("is not a number") == limits.LISTED
    assert "There are more" in message


def test_an_order_has_at_most_as_many_lines_as_any_other(refusal):
    assert "at most 20,000 lines" in refusal(HEADER + "A,EUR,X,1,1,0\n" * 30_000)


COLUMNS = ["InvoiceNo", "CustomerID", "Quantity", "UnitPrice", "tax_rate", "postal_code", "sku"]


def test_a_workbook_is_read_as_it_is_shown(load):
    rows = [
        ["Orders"],
        [],
        COLUMNS,
        [536365, 17850.0, 3, 1.234, 0.055, 2134],
        ["536365", None, 1, 0.3 - 0.2],
    ]
    formats = {"E4": "0.0%", "F4": "00000", "G4": "0.00"}
    load(workbook(formats, Notes=[["Read me"]], Orders=rows), "--currency=GBP")
    assert (order("536365").customer, order("536365").postal_code) == ("17850", "02134")
    assert lines_of("536365", "unit_price", "tax_rate") == [
        (Decimal("1.234"), Decimal("5.5")),
        (Decimal("0.1"), None),
    ]


def test_a_workbook_with_two_tables_needs_a_choice(load, refusal):
    content = workbook(May=[COLUMNS, [1, "", 1, 1]], June=[COLUMNS, [2, "", 1, 1]])
    assert "--sheet" in refusal(content, "--currency=GBP")
    assert 'only "May", "June"' in refusal(content, "--sheet=July")
    load(content, "--currency=GBP", "--sheet=June")
    assert Order.objects.get().reference == "2"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([1, "", 1, 1, "=10+9"], "Row 2, column E: The formula has no result"),
        ([1, "", 1, 1, 0, "", date(2024, 3, 1)], "took for a date"),
        ([1, "", 1, "#N/A"], "is not a number"),
        ([12345678901234567890, "", 1, 1], "cut short"),
    ],
)
def test_a_faulty_workbook_cell(refusal, row, message):
    found = refusal(workbook(Orders=[COLUMNS, row]), "--currency=GBP")
    assert message in found
    assert "Rows" not in found


def test_a_workbook_that_unpacks_too_far_is_refused(refusal, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BESIDE_SHEETS", limits.MEGABYTE)
    content = io.BytesIO(workbook(Orders=[COLUMNS]))
    with zipfile.ZipFile(content, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/more.xml", " " * 2 * limits.MEGABYTE)
    assert "unpacks to over 1 MB" in refusal(content.getvalue())


def test_a_workbook_s_escapes_are_undone(load):
    load(
        workbook(Orders=[COLUMNS, [1, "a_x000D_\nb", 1, 1, 0, "", "box_x1200_"]]), "--currency=GBP"
    )
    assert (order("1").customer, lines_of("1", "sku")) == ("a\r\nb", ["box_x1200_"])


def test_currency_signs(load):
    load(sample("currency-signs"))
    settle()
    assert (order("A-1").totals.total, order("A-2").totals.total) == (6550, 420)


@pytest.mark.parametrize(
    ("currency", "cell", "price"),
    [
        ("CAD", "$5", 5),
        ("AUD", "AU$ 5", 5),
        ("USD", "-$1,200.50", Decimal("-1200.5")),
        ("USD", "($5.00)", -5),
        ("EUR", "5 EUR", 5),
        ("SEK", "5,50 kr", Decimal("5.5")),
        ("PLN", "5 zł", 5),
        ("BRL", "R$ 1.200,50", Decimal("1200.5")),
        ("JPY", "￥500", 500),
    ],
)
def test_a_sign_of_the_order_s_own_currency(load, currency, cell, price):
    load(f'{HEADER}A,{currency},X,1,"{cell}",0')
    assert lines_of("A", "unit_price") == [price]


def test_a_region_that_is_none_gets_a_hint_that_works(load, refusal):
    content, naming = sample("sales-region"), "--column=reference=Order ID"
    message = refusal(content, naming)
    assert message.endswith("leave it out with --column region=")
    assert "--alias" not in message
    assert "1 order created" in load(content, naming, "--column", "region=")


def test_all_of_a_row_s_faults_are_reported_at_once(refusal):
    header = "reference,currency,country,region,discount_amount,sku,quantity,unit_price,tax_rate"
    _, *faults = refusal(f"{header}\nA,EUR,DE,Texas,0.001,X,,ten,101").splitlines()
    columns = {fault.split(":")[0].removeprefix("Row 2, column ") for fault in faults}
    assert columns == {"region", "discount_amount", "quantity", "unit_price", "tax_rate"}
    assert len(faults) == len(columns)
