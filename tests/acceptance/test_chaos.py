"""The short form of the chaos run: one fault of each kind."""

from benchmarks.chaos import verdict
from benchmarks.chaos.run import run_chaos
from benchmarks.oracle import expected_totals


def test_nothing_is_lost_or_wrong_after_one_fault_of_each_kind(make_stack):
    stack = make_stack(env={"ORDERS_WEBHOOKS_ALLOW_PRIVATE": "1", "RECALC_LEASE_MS": "3000"})
    outcome = run_chaos(stack, edits=1500, rounds=1, stall_s=4, seed=7)
    assert outcome.breaches == []
    assert outcome.statuses[202] >= 1500
    assert outcome.events > 60

    # The checks can fail: a reader that drops an event, and a line that changes behind them.
    events = stack.http.get("/api/events", params={"limit": 20}).json()["items"]
    assert list(verdict.missed_events(stack, "reader", events, expected_totals(stack)))
    stack.sql("UPDATE orders_line SET unit_price = unit_price + 1")
    assert list(verdict.torn_events(stack, events, first_lines=2))
