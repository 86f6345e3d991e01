"""A result comes back as it was computed, and computing it again is neither change nor drift."""

from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from recalc.engine.registry import jobs
from recalc.testing import settle
from tests.support.audits import audit

ID = UUID("12345678-90ab-4def-8234-567890abcdef")
NEPAL = timezone(timedelta(hours=5, minutes=45))

EXACT = {
    "whole": [0, -(2**63), 2**63 - 1],
    "decimal": [Decimal(0), Decimal("1.10"), Decimal("-9999999999.99"), Decimal("1E+3")],
    "real": [0.1 + 0.2, 1e300, 5e-324, -1 / 3, 2.0],
    "day": [date(2024, 2, 29), date(1, 1, 1)],
    "moment": [datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 1, 1, 1, 2, 3, 4, tzinfo=NEPAL)],
    "clock": [time(0), time(23, 59, 59, 999_999)],
    "span": [timedelta(0), timedelta(days=400, microseconds=1), -timedelta(seconds=1.5)],
    "uuid": [ID, UUID(int=0), UUID("10000000-0000-0000-0000-000000000e10")],
    "flag": [True, False],
    "document": [True, False, 0, 1 / 3, "", "true", "{}", [], {}, {"a": [None, {'é"': 1.5}]}],
    "text": ["", "007", "null", '{"a": 1}', "%s \\ ' \" \n é 🙂"],
}
# A field, a value in another spelling than its column's, and what is stored.
CONVERTED = [
    ("decimal", Decimal(10) / 3, Decimal("3.33")),
    ("decimal", Decimal("-1.005"), Decimal("-1.01")),
    ("decimal", 0.1 + 0.2, Decimal("0.30")),
    ("real", Decimal("0.1"), 0.1),
    ("whole", Decimal(7), 7),
    ("day", "2024-02-29", date(2024, 2, 29)),
    ("uuid", str(ID), ID),
    ("flag", 1, True),
    ("text", 12, "12"),
    ("document", {1: Decimal("1.50"), "id": ID}, {"1": "1.50", "id": str(ID)}),
]


def recompute(lab, item, **extra):
    lab.summary.extra = extra
    item.save()
    settle()
    return lab.Summary.objects.get(pk=item.pk)


def assert_stable(lab, item, name, value, stored):
    assert getattr(recompute(lab, item), name) is None
    lab.summary.changed.clear()
    for _ in range(2):
        row = recompute(lab, item, **{name: value})
        assert (row.state, getattr(row, name)) == ("current", stored), row.error
        assert type(getattr(row, name)) is type(stored)
    assert lab.summary.changed == [item.pk]
    assert lab.Summary.objects.filter(**{name: stored}).exists() or name == "document"
    run = audit(jobs["summary"])
    assert (run.checked, run.drifted) == (1, 0)


@pytest.mark.parametrize("name", EXACT)
def test_a_value_round_trips(lab, name):
    item = lab.Item.objects.create()
    for value in EXACT[name]:
        assert_stable(lab, item, name, value, value)


def test_a_value_is_converted_to_its_column(lab):
    item = lab.Item.objects.create()
    for name, value, stored in CONVERTED:
        assert_stable(lab, item, name, value, stored)


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    real=st.floats(allow_nan=False, allow_infinity=False),
    decimal=st.decimals("-9999999999.99", "9999999999.99", places=2),
    text=st.text(st.characters(codec="utf-8", min_codepoint=1)),
)
def test_any_float_decimal_or_text_round_trips(lab, real, decimal, text):
    row = recompute(lab, lab.Item.objects.create(), real=real, decimal=decimal, text=text)
    assert (row.real, row.decimal, row.text) == (real, decimal, text)


def test_only_the_content_of_json_counts(lab):
    item = lab.Item.objects.create()
    recompute(lab, item, document={"a": 1, "b": {"c": [1, 2], "d": None}})
    recompute(lab, item, document={"b": {"d": None, "c": [1, 2]}, "a": 1})
    assert len(lab.summary.changed) == 1
    others = [{"b": {"d": None, "c": [2, 1]}, "a": 1}, {"a": 1}, {"a": True}, {"a": 1, "b": {}}]
    for changes, document in enumerate(others, start=2):
        recompute(lab, item, document=document)
        assert len(lab.summary.changed) == changes


@pytest.mark.parametrize(
    "extra",
    [
        *({"real": float(text)} for text in ("nan", "inf")),
        *({"decimal": Decimal(text)} for text in ("NaN", "1E+10", "9999999999.999")),
        {"whole": 2**63},
        {"text": "a\0b"},
        {"day": "soon"},
        {"document": {1, 2}},
    ],
    ids=repr,
)
def test_a_value_that_does_not_fit_is_drift_and_then_parks(lab, extra):
    item = lab.Item.objects.create()
    settle()
    lab.summary.extra = extra
    assert audit(jobs["summary"]).findings.get().kind == "fails"
    row = recompute(lab, item, **extra)
    assert (row.state, row.error_code) == ("failed", "unstorable")
    assert audit(jobs["summary"]).drifted == 0
