"""A change of the pricing settings, with no `migrate`, in real processes."""

PER_LINE = {"ORDERS_TAX_ROUNDING": "per_line"}
# The tax is 0.01 on the sum, and 0.02 by the line.
ORDER = {"currency": "EUR", "lines": [{"quantity": 1, "unit_price": "0.05", "tax_rate": 10}] * 2}


def test_a_rolling_restart_reprices_once_and_the_old_worker_follows(make_stack):
    stack = make_stack()
    web, worker = stack.start_web(), stack.start_worker()

    def create():
        return f"/api/orders/{stack.http.post('/api/orders', json=ORDER).json()['id']}"

    def totals(path):
        found = stack.http.get(f"{path}/totals?wait=30").json()
        return found["state"], found["tax"], found["generation"]

    path, confirmed = create(), create()
    stack.http.post(f"{confirmed}/confirm").raise_for_status()
    assert totals(path) == ("current", "0.01", 1)
    # A command from a shell with other settings changes nothing while workers run.
    stack.manage("export_orders", env=PER_LINE)
    assert totals(path) == ("current", "0.01", 1)

    web.terminate()
    stack.start_web(env=PER_LINE)
    assert totals(path) == ("current", "0.02", 2)
    assert totals(create()) == ("current", "0.02", 1)
    assert totals(confirmed)[:2] == ("current", "0.01")

    worker.terminate()
    stack.start_worker(env=PER_LINE)
    assert totals(path) == ("current", "0.02", 2)


def test_a_command_that_starts_first_notices_the_change(make_stack, tmp_path):
    stack, file = make_stack(), tmp_path / "orders.csv"
    file.write_text("reference,quantity,unit_price\nA,1,0.05\nA,1,0.05\n")
    stack.manage("import_orders", file, "--currency=EUR", "--tax-rate=10")
    for env, tax in (None, 1), (PER_LINE, 2):
        stack.manage("recalc", "flush", env=env)
        assert stack.sql("SELECT tax FROM orders_totals") == [(tax,)]
