import json

import pytest

from orders import editing, limits
from tests.support.api import LINE, problem


@pytest.fixture
def order(api):
    """An order that the test must leave as it is."""
    path = api.create(LINE | {"discount": "0.50"}, reference="MINE")
    before = api.get(path).json()
    yield path
    assert api.get(path).json() == before


# Values are JSON text, as some are beyond what Python would write.
BAD_LINE_FIELDS = [
    ("quantity", "NaN", "finite"),
    ("quantity", "-Infinity", "finite"),
    ("quantity", '"NaN"', "finite"),
    ("quantity", "1e999", "between"),
    ("quantity", "1e-999999", "at most 4 decimals"),
    ("quantity", '"1e-99999999999999999999999"', "exponent"),
    ("quantity", "1000000000", "between"),
    ("quantity", "1.00001", "at most 4 decimals"),
    ("quantity", "1.00000000000000000000000000000000001", "at most 4 decimals"),
    ("quantity", '"1,5"', "decimal number"),
    ("quantity", '"1_000"', "decimal number"),
    ("quantity", '""', "decimal number"),
    ("quantity", json.dumps("1" * 65), "at most 64 characters"),
    ("quantity", "true", "decimal number"),
    ("quantity", "null", "decimal number"),
    ("quantity", "999999999.9999", None),
    ("unit_price", "0.0000001", "at most 6 decimals"),
    ("discount", "-1", "between"),
    ("discount", "0.001", "more decimals than EUR"),
    ("discount", "20.01", "cannot be more than"),
    ("tax_rate", "100.0001", "between 0 and 100"),
    ("weight_grams", "1.5", "whole number"),
    ("weight_grams", "1e999999", "between"),
    ("tax_class", '" "', "at least 1"),
    ("sku", "5", "string"),
    ("sku", r'"a\u0000b"', "NUL"),
    ("description", r'"\ud800"', "surrogate"),
    ("description", json.dumps("x" * 1001), "at most 1000"),
    ("colour", '"red"', "not a known field"),
]


def test_a_bad_line_is_named_and_nothing_of_the_edit_is_kept(api, order):
    good = LINE | {"unit_price": 20}
    for field, value, cause in BAD_LINE_FIELDS:
        body = json.dumps({"add": [good, good | {field: "?"}]}).replace('"?"', value)
        response = api.patch(f"{order}/lines", body)
        assert (cause or "must stay below") in problem(response, 422), (field, value)
        assert response.json()["errors"][0]["field"] == f"add.1.{field}"


def test_bad_order_fields_are_named(api, order):
    api.create(reference="TAKEN")
    for fields, cause in [
        ({"currency": "EURO"}, "currency: "),
        ({"currency": None}, "currency: "),
        ({"currency": "JPY"}, "more decimals than JPY"),
        ({"country": "Atlantis"}, "country: "),
        ({"country": "\ud800"}, "country: "),
        ({"region": "CA"}, "needs a country"),
        ({"country": "DE", "region": "Texas"}, "region: "),
        ({"reference": "TAKEN"}, "Another order has the reference"),
        ({"discount_percent": 1, "discount_amount": 1}, "not both"),
        ({"shipping_amount": "0.005"}, "shipping_amount: "),
        ({"tax_exempt": "yes"}, "tax_exempt: "),
        ({"status": "confirmed"}, "status: Is not a known field"),
        ({"\ud800": 1}, "surrogate"),
    ]:
        assert cause in problem(api.patch(order, fields), 422), fields
    assert "currency: Is required" in problem(api.post("/orders", {}), 422)
    assert "MINE" in problem(api.post("/orders", {"currency": "EUR", "reference": "MINE"}), 422)
    assert len(api.get("/orders").json()["items"]) == 2


def test_line_ids_must_be_this_orders_and_named_once(api, order):
    mine, theirs = (api.get(path).json()["lines"][0]["id"] for path in (order, api.create()))
    for edit, cause in [
        ({"remove": [mine, theirs]}, f"has no line {theirs}"),
        ({"update": [{"id": theirs, "quantity": 2}]}, "update.0.id: "),
        ({"remove": [mine, mine]}, "more than once"),
        ({"update": [{"id": mine}], "remove": [mine]}, "more than once"),
        ({"remove": [2**63 - 1]}, "has no line"),
        ({"remove": [2**63]}, "remove.0: "),
        ({"update": [{"quantity": 2}]}, "update.0.id: Is required"),
    ]:
        assert cause in problem(api.patch(f"{order}/lines", edit), 422), edit


def test_a_body_that_cannot_be_read_says_why(api, order):
    for body, status, cause in [
        ('{"add": [', 400, "not valid JSON"),
        ("{} {}", 400, "not valid JSON"),
        (b'{"add": "\xe9"}', 400, "not UTF-8"),
        ('{"add": [], "add": []}', 400, '"add" is given twice'),
        ("[" * 100_000 + "]" * 100_000, 400, "nested too deeply"),
        ('{"remove": [%s]}' % ("9" * 5000), 400, "too many digits"),
        ('{"remove": [1e99999999999999999999999]}', 400, "too many digits"),
        (json.dumps(dict.fromkeys(range(101))), 400, "more than 100 keys"),
        (" " * (10 * 1024 * 1024 + 1), 413, "larger than the limit"),
        ('{"add": [%s{}]}' % ("{}," * 3_000_000), 413, "more than 500,000 values"),
        ('{"add": "' + '\\",' * 3_000_000, 400, "not valid JSON"),
        ("", 422, "body: Is required"),
        ("[]", 422, "Must be a JSON object"),
        ("null", 422, "body: "),
        ('{"add": [[[[{}]]]]}', 422, "add.0: Must be a JSON object"),
        (json.dumps({"add": [LINE] * (limits.MAX_LINES + 1)}), 422, "at most 20000"),
    ]:
        assert cause in problem(api.patch(f"{order}/lines", body), status), body[:50]


def test_errors_are_capped_in_number_and_length(api, order):
    bad = {f"{index}{'x' * 10_000}": 1 for index in range(50)}
    response = api.patch(f"{order}/lines", {"add": [bad] * 10})
    assert len(response.json()["errors"]) == limits.MAX_ERRORS
    assert len(response.content) < 10_000


def test_other_spellings_of_a_body_mean_the_same(api):
    body = '\ufeff{"currency":"EUR","lines":[{"quantity":2E+1,"unit_price":-0.0,"tax_rate":"1e1"}]}'
    [line] = api.post("/orders", body.encode()).json()["lines"]
    assert (line["quantity"], line["unit_price"], line["tax_rate"]) == ("20", "0.00", "10")


def test_punctuation_in_text_is_not_counted_as_values(api):
    line = LINE | {"description": '",[{' * 250}
    assert len(api.get(api.create(*[line] * 1000)).json()["lines"]) == 1000


@pytest.mark.parametrize("grams", [500, 500.0, "500"])
def test_a_weight_is_read_like_any_other_number(api, grams):
    order = api.create(LINE | {"weight_grams": grams})
    assert api.get(order).json()["lines"][0]["weight_grams"] == 500


def test_bad_addresses_and_queries(api, order):
    for path in "/", "/nothing", "/orders/x", "/orders/0", f"/orders/{2**63}", "/orders/999999":
        problem(api.get(path), 404)
    for method, suffix in ("GET", "totals"), ("POST", "confirm"), ("POST", "recalculate"):
        assert "no order 999999" in problem(api.send(method, f"/orders/999999/{suffix}"), 404)
    for query in "limit=501", "limit=0", "cursor=x", "status=gone", "state=", "reference=%00":
        assert problem(api.get(f"/orders?{query}"), 422).startswith(query.partition("=")[0])
    for query in "wait=31", "wait=-1", "wait=nan", f"generation={2**63}":
        assert problem(api.get(f"{order}/totals?{query}"), 422).startswith(query.partition("=")[0])
    problem(api.get("/orders?" + "a=1&" * 1501), 400)
    response = api.send("PUT", order)
    assert "PATCH" in problem(response, 405)
    assert "PATCH" in response["Allow"]


def test_a_crash_is_logged_and_not_shown(api, order, monkeypatch, caplog):
    monkeypatch.setattr(editing, "submit", lambda *_, **__: {}["hidden"])
    assert "hidden" not in problem(api.patch(order, {}), 500)
    assert "hidden" in caplog.text
