"""The benchmarks run, and their checks can fail. No peer takes part, and no time is asserted."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from benchmarks import chart, data, load, oracle
from benchmarks.arena import Arena, WrongResultError
from benchmarks.contestants import Limit, Setting
from benchmarks.measures.delay import Trial
from benchmarks.measures.drain import Backlog
from benchmarks.results import Row, Target, markdown
from tests.support.stack import ROOT


@pytest.fixture
def postgresql(database):
    if database != "postgresql":
        pytest.skip("Contestants are compared on PostgreSQL.")


def benchmarks(output, *arguments):
    command = [sys.executable, "-m", "benchmarks", *arguments, "--rounds=1", f"--output={output}"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


def test_both_kinds_of_column_job_are_measured_and_right(postgresql, tmp_path):
    benchmarks(tmp_path, "columns", "annotated", "derived", "--orders=3000")

    report = (tmp_path / "columns.md").read_text()
    assert "Carts a second, annotated" in report
    assert "Carts a second, derived" in report


def test_the_generator_the_oracle_and_the_product_agree(make_stack):
    stack = make_stack()
    settled = data.populate(stack, 200, lines=data.REAL, settled=True)
    stale = data.populate(stack, 50, seed=1)
    assert (settled, stale) == (range(1, 201), range(201, 251))
    assert len(oracle.wrong_totals(stack)) == len(stale)

    stack.manage("recalc", "flush")

    expected = oracle.expected_totals(stack, stale)
    assert oracle.wrong_totals(stack) == []
    assert oracle.wrong_events(stack, expected, once=True) == []

    stack.sql("UPDATE orders_totals SET tax = tax + 1 WHERE order_id = 7")
    stack.sql("UPDATE orders_event SET order_id = 202 WHERE order_id = 201")
    [wrong] = oracle.wrong_totals(stack)
    assert wrong.startswith("Order 7:")
    faults = "\n".join(oracle.wrong_events(stack, expected, once=True))
    assert "Order 201: expected" in faults
    assert "Order 202 has more than one event" in faults


def test_real_sizes_have_the_real_median_and_tail():
    sizes = data.line_counts(100_000, data.REAL)
    assert load.percentile(sizes, 50) == 10
    assert load.percentile(sizes, 99) == pytest.approx(192, rel=0.05)
    assert max(sizes) == 1114


def test_the_load_client_reports_each_answer(stack):
    requests = [load.Request("GET", path) for path in ("/api/orders?limit=1", "/api/nothing") * 5]
    run = load.send(stack.url, requests, token=stack.token, connections=2, rate=100)
    assert run.statuses == {200: 5, 404: 5}
    assert all("items" in answer.json() for answer in run.accepted)


@pytest.mark.usefixtures("postgresql")
def test_our_side_of_the_comparison_runs(tmp_path):
    options = "--contestants=ours", "--orders=150", "--seconds=0.5"
    benchmarks(tmp_path, "drain", "edits", "distance", "idle", *options)
    samples = json.loads((tmp_path / "drain-edits-distance-idle.json").read_text())
    assert len(samples) == 11
    assert 3 <= samples["… its round trips to PostgreSQL and Redis"]["ours"][0] <= 4
    assert all(list(row) == ["ours"] and row["ours"][0] > 0 for row in samples.values())
    assert "not measured" in (tmp_path / "drain-edits-distance-idle.md").read_text()


@pytest.mark.usefixtures("postgresql")
def test_statements_are_counted_for_edits_and_workers_apart(tmp_path):
    benchmarks(tmp_path, "cost", "--contestants=ours", "--orders=5")
    rows = json.loads((tmp_path / "cost.json").read_text())
    counts = {title: row["ours"][0] for title, row in rows.items()}
    assert counts["Statements to accept their 100 edits"] >= 100
    assert counts["… of which database statements"] > 0
    assert counts["… of which task messages"] > 0


@pytest.mark.usefixtures("postgresql")
def test_a_contestant_with_a_wrong_total_gets_no_figure():
    contestant = Limit()
    contestant.setting = Setting(1, 1)
    with Arena(20, settled=False) as arena:
        backlog = Backlog(arena, whole=True)
        arena.sql("UPDATE orders_line SET quantity = quantity + 1 WHERE order_id = 3")
        with pytest.raises(WrongResultError, match="Order 3: expected"):
            backlog.drain(contestant)


def test_the_wide_sweep_runs(database, tmp_path):
    only = "--only=save one line", "--only=idle", "--only=/api/edits", "--only=until totals"
    benchmarks(tmp_path, "wide", "features", f"--database={database}", "--orders=20", *only)
    report = (tmp_path / "wide-features.md").read_text()
    assert "| admin: save one line |" in report
    assert "| API: change a tax rate, until totals are current |" in report


@pytest.mark.parametrize(
    ("relation", "bound", "cells"),
    [
        ("at least", 2, "| fast | at least 2× | 2 (1.5 to 2.5)× | met |"),
        ("at least", 3, "| fast | at least 3× | 2 (1.5 to 2.5)× | **missed** |"),
        ("at most", 0.5, "| slow | at most 0.5× | 4 (3 to 5)× | **missed** |"),
        ("at most", 4, "| slow | at most 4× | 4 (3 to 5)× | met |"),
    ],
)
def test_ours_is_judged_against_the_best_peer(relation, bound, cells):
    samples = {"ours": [30, 50, 40], "slow": [10, 10, 10], "fast": [20, 20, 20]}
    row = Row("Speed & more", [Target(("slow", "fast"), relation, bound)], samples)
    assert cells in markdown([row])
    assert "Speed & more" in "".join(ElementTree.fromstring(chart.svg([row])).itertext())


def test_a_rate_is_not_sustained_if_edits_or_delays_fall_behind():
    assert Trial([20, 30, 25, 40], pace=1).sustained
    assert not Trial([20, 30, 25, 40], pace=0.8).sustained
    assert not Trial([20, 200, 400, 600], pace=1).sustained
