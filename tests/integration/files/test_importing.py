"""What an import saves, skips, updates and refuses."""

import io
import json
import os
import random
import re
from decimal import Decimal
from functools import partial
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext
from tqdm import tqdm

from orders.editing import lifecycle
from orders.files import importer, stage
from orders.management.commands import import_orders
from orders.models import Change, Line, Order, TaxRate, Totals
from orders.pricing.money import format_amount
from recalc import Lane
from recalc.testing import settle
from tests.integration.files.helpers import HEADER, lines_of, order
from tests.support.orders import add_line, line, make_order
from tests.support.stack import ROOT

FILE = f"{HEADER}A,EUR,MUG,2,9.50,19\nB,EUR,TEA,1,4.20,7\nA,EUR,TEA,3,4.20,7\n"


@pytest.mark.skipif("OUTSIDE_DATA" not in os.environ, reason="OUTSIDE_DATA is not set")
def test_both_online_retail_days_give_their_subtotals(load):
    folder = Path(os.environ["OUTSIDE_DATA"], "online-retail")
    for day in folder.glob("*.csv"):
        load(day.read_bytes(), "--currency", "GBP", "--tax-rate", "0", "--alias", "EIRE=IE")
    settle()
    subtotals = Order.objects.values_list("reference", "totals__subtotal")
    expected = json.loads((folder / "subtotals.json").read_text())
    assert {name: format_amount(units, "GBP") for name, units in subtotals} == expected
    assert (len(expected), Line.objects.count()) == (252, 6522)


def test_the_example_in_the_docs(load):
    page = (ROOT / "docs/files.md").read_text()
    assert "2 orders created with 3 lines" in load(
        re.search(r"```csv\n(.*?)```", page, re.DOTALL)[1]
    )
    settle()
    assert order("A-1").totals.total == 1900 + 361 + 1260 + 88


def test_new_orders_wait_in_the_bulk_lane_and_have_a_history(load):
    load(FILE)
    totals = order("A").totals
    assert (totals.state, totals.lane, totals.generation) == ("pending", Lane.BULK, 1)
    change = Change.objects.get(order_id=totals.pk)
    assert (change.actor, change.action) == ("import_orders", "created")
    assert change.details == {
        "fields": {"reference": [None, "A"], "currency": ["", "EUR"]},
        "line_count": 2,
    }


def test_a_dry_run_saves_nothing(load):
    assert "2 orders created with 3 lines" in load(FILE, "--dry-run")
    assert not Order.objects.exists()


def test_scattered_rows_come_together_in_order(load, monkeypatch):
    monkeypatch.setattr(stage, "BLOCK_ROWS", 7)
    monkeypatch.setattr(stage, "CHUNK_ROWS", 20)
    names = random.Random(1).choices("ABCDEFGHIJ", k=200)
    load(HEADER + "".join(f"{name},EUR,{at},1,1,0\n" for at, name in enumerate(names)))
    assert [each.reference for each in Order.objects.order_by("id")] == list(dict.fromkeys(names))
    for name in set(names):
        assert lines_of(name, "sku") == [str(at) for at, each in enumerate(names) if each == name]


def test_statements_do_not_grow_with_a_chunk(load):
    counts = []
    for size in 2, 300:
        with CaptureQueriesContext(connection) as queries:
            load(HEADER + "".join(f"{size}-{at},EUR,X,1,1,0\n" for at in range(size)))
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_identical_rows_are_real_lines(load, refusal):
    row = "A,EUR,X,1,1,0\n"
    load(HEADER + row * 3)
    assert lines_of("A", "sku") == ["X"] * 3
    assert "1 missing line" in refusal(HEADER + row * 2)


def test_the_tax_rate_covers_shipping_and_yields_to_the_file(load):
    header = "reference,quantity,unit_price,tax_rate,shipping_amount\n"
    load(f"{header}A,1,100,,10\nA,1,100,5,\n", "--currency=GBP", "--tax-rate=20")
    settle()
    assert order("A").totals.tax == 2000 + 200 + 500


def test_the_same_orders_are_skipped_in_any_row_order(load):
    load(FILE)
    assert "2 skipped" in load(HEADER + "\n".join(reversed(FILE.splitlines()[1:])))
    assert set(Totals.objects.values_list("generation", flat=True)) == {1}


def test_an_order_that_differs_needs_update(load, refusal):
    kept = line("9.50", 2, 19, sku="MUG", weight_grams=300)
    order_id = make_order(kept, line(sku="OLD"), reference="A", customer="Shop 7")
    settle()
    mug = lines_of("A", "id")[0]
    changed = FILE.replace("MUG,2", "MUG,5")
    assert "(1 new line, 1 changed line, 1 missing line). Use --update" in refusal(changed)
    assert Order.objects.count() == 1

    assert "1 updated" in load(changed, "--update")
    assert lines_of("A", "sku", "quantity", "weight_grams") == [("MUG", 5, 300), ("TEA", 3, None)]
    assert (lines_of("A", "id")[0], order("A").customer) == (mug, "Shop 7")
    assert (order("A").totals.state, order("A").totals.lane) == ("pending", Lane.BULK)
    assert Change.objects.filter(order_id=order_id).latest("id").action == "edited"
    assert "2 skipped" in load(changed)


def test_an_update_obeys_the_rules_with_the_values_that_stay(refusal):
    make_order(line(sku="X", discount=5), reference="A")
    assert "discount cannot be more" in refusal(f"{HEADER}A,EUR,X,1,1,0", "--update")


@pytest.mark.parametrize("close", [lifecycle.confirm, lifecycle.cancel])
def test_update_never_alters_a_frozen_order(load, refusal, close):
    load(FILE)
    close(order("A").pk, actor="test")
    assert "2 skipped" in load(FILE, "--update")
    assert "cannot be changed" in refusal(FILE.replace("9.50", "1"), "--update")
    assert lines_of("A", "unit_price")[0] == Decimal("9.50")


def test_a_status_in_the_file_freezes_the_order(load, refusal):
    content = "reference,currency,quantity,unit_price,status\nA,EUR,1,10,{}\n".format
    assert "cannot be confirmed: it has no totals here. No tax rate" in refusal(
        content("confirmed")
    )
    assert "--alias shipped=" in refusal(content("shipped"))
    load(content("open"))
    TaxRate.objects.create(rate=10)
    assert "(status). Use --update" in refusal(content("Confirmed"))
    assert "1 confirmed" in load(content("Confirmed"), "--update")
    totals = order("A").totals
    assert (totals.frozen, totals.state, totals.total) == (True, "current", 1100)


def before_each_save(monkeypatch, *actions):
    save, waiting = importer.save, list(actions)

    def interrupted(*arguments):
        if waiting:
            waiting.pop(0)()
        save(*arguments)

    monkeypatch.setattr(importer, "save", interrupted)


def test_a_rerun_resumes(load, refusal, monkeypatch):
    def fail():
        raise OperationalError("The database has gone.")

    monkeypatch.setattr(stage, "CHUNK_ORDERS", 1)
    before_each_save(monkeypatch, lambda: None, fail)
    assert "stopped with 1 order to go" in refusal(FILE)
    assert lines_of("A", "sku") == ["MUG", "TEA"]
    assert "1 order created with 1 line, 1 skipped" in load(FILE)


def test_an_order_created_meanwhile_is_not_overwritten(refusal, monkeypatch):
    before_each_save(monkeypatch, lambda: make_order(line(sku="LIVE"), reference="A"))
    assert "is already there and differs" in refusal(FILE)
    assert lines_of("A", "sku") == ["LIVE"]


def test_an_order_edited_meanwhile_is_not_confirmed_at_its_old_total(load, refusal, monkeypatch):
    content = "reference,currency,quantity,unit_price,tax_rate,total\nA,EUR,1,10,0,10\n"
    load(content)
    before_each_save(monkeypatch, lambda: add_line(order("A").pk))
    assert "differs from the file" in refusal(content, "--confirm")
    assert order("A").status == "open"


def test_an_order_confirmed_meanwhile_is_not_updated(load, refusal, monkeypatch):
    load(FILE)
    before_each_save(monkeypatch, lambda: lifecycle.confirm(order("A").pk, actor="test"))
    assert "cannot be changed" in refusal(FILE.replace("9.50", "1"), "--update")


def test_a_missing_file(tmp_path):
    with pytest.raises(CommandError, match="There is no"):
        call_command("import_orders", tmp_path / "absent.csv")


def test_the_progress_bar_advances_in_every_pass(load, monkeypatch):
    screen = io.StringIO()
    monkeypatch.setattr(screen, "isatty", lambda: True)
    monkeypatch.setattr(import_orders, "tqdm", partial(tqdm, file=screen, mininterval=0))
    load(FILE)
    assert re.findall(r"(\w+) +100%", screen.getvalue()) == ["Reading", "Checking", "Saving"]
