"""Percentages, and a file's own totals beside ours."""

from decimal import Decimal

import pytest

from orders.models import Order
from orders.totals.job import TotalsJob
from recalc.testing import settle
from tests.integration.files.helpers import HEADER, lines_of, order, sample, workbook

TOTALLED = "reference,currency,quantity,unit_price,tax_rate,total\n"


def total():
    settle()
    return Order.objects.get().totals.total


@pytest.mark.parametrize("tax", ["Tax rate %", "Tax %", "VAT (%)"])
def test_a_percent_sign_in_the_header_counts(load, tax):
    load(sample("percent-header").replace("Tax rate %", tax))
    assert total() == 44625


def test_a_column_of_percentages_cannot_be_mapped_to_money(load, refusal):
    content = sample("percent-header").replace("Discount %", "Rabatt %")
    hint = "line_discount_percent=Rabatt %"
    assert f"--column '{hint}'" in refusal(content, "--column=discount=Rabatt %")
    load(content, "--column", hint)
    assert total() == 44625


def test_a_percentage_in_a_column_of_money_gets_a_hint_that_works(load, refusal):
    content = sample("fraction-discount").replace("0.25", "25%")
    assert "--column line_discount_percent=discount" in refusal(content)
    load(content, "--column=line_discount_percent=discount")
    assert total() == 30000


@pytest.mark.parametrize(
    ("meaning", "expected"), [("fractions", 30000), ("amounts", 39975), ("percentages", 39900)]
)
def test_a_discount_that_could_be_a_fraction_is_asked_about(load, refusal, meaning, expected):
    message = refusal(sample("fraction-discount"))
    assert "Row 2, column discount" in message
    assert "--discounts-are fractions" in message
    load(sample("fraction-discount"), f"--discounts-are={meaning}")
    assert total() == expected


@pytest.mark.parametrize(("meaning", "rate"), [("fractions", 19), ("percentages", Decimal("0.19"))])
def test_a_rate_that_could_be_a_fraction_is_asked_about(load, refusal, meaning, rate):
    content = f"{HEADER}A,EUR,X,1,100,0\nA,EUR,Y,1,100,0.19"
    message = refusal(content)
    assert "Row 3, column tax_rate" in message
    assert f"--rates-are {meaning}" in message
    assert "--rates-are" in refusal(
        workbook(Orders=[HEADER.split(","), ["A", "EUR", "X", 1, 1, 0.19]])
    )
    load(content, f"--rates-are={meaning}")
    assert lines_of("A", "tax_rate") == [0, rate]


@pytest.mark.parametrize(
    "content",
    [
        f"{HEADER}A,EUR,X,1,100,0.25%",
        f"{HEADER}A,EUR,X,1,100,0.25\nB,EUR,X,1,100,18",
        f"{TOTALLED}A,EUR,1,100,0.25,100.25",
    ],
)
def test_the_file_may_settle_that_a_rate_is_small(load, content):
    load(content)
    assert lines_of("A", "tax_rate") == [Decimal("0.25")]


def test_a_total_that_differs_settles_nothing(refusal):
    assert "--rates-are" in refusal(f"{TOTALLED}A,EUR,1,100,0.25,125")


@pytest.mark.parametrize("stated", ["31.8465", "31.846512345"])
def test_a_total_need_not_be_rounded(load, stated):
    content = sample("unrounded-total").replace("31.8465", stated)
    assert "match the file's on 1 order, and differ on 0" in load(content)
    assert total() == 3185


def test_differences_are_reported_and_rounding_is_named(load):
    content = TOTALLED + "A,EUR,1,1.04,13,3.54\n" * 3 + "B,EUR,1,10,13,19\n"
    *_, rounded, wrong = load(content).splitlines()
    assert rounded.startswith('Row 2: Order "A": total 3.54 in the file, 3.53 here')
    assert "Per-line rounding explains it" in rounded
    assert wrong.endswith("total 19 in the file, 11.30 here.")


def test_a_cancelled_order_is_not_frozen_with_another_total(load):
    output = load(
        "reference,currency,quantity,price,tax_rate,total,status\nA,EUR,1,10,0,11,cancelled"
    )
    assert "left open" in output
    assert order("A").status == "open"


def test_a_remote_provider_is_asked_only_to_freeze(load, monkeypatch):
    calls, compute = [], TotalsJob.compute
    monkeypatch.setattr(TotalsJob, "remote", True)
    monkeypatch.setattr(TotalsJob, "compute", lambda *given: calls.append(1) or compute(*given))
    content = f"{TOTALLED}A,EUR,1,10,0,10\nB,EUR,1,10,0,11"
    assert "not compared for 2 orders" in load(content, "--confirm", "--dry-run")
    load(content)
    assert not calls
    assert "1 confirmed" in load(content, "--confirm")
    assert len(calls) == 2
