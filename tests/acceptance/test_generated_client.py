"""A client that is generated from the OpenAPI document, and knows nothing else, does the job."""

import os
import subprocess
import sys
from importlib import import_module

import pytest


@pytest.fixture
def call(make_stack, monkeypatch):
    stack = make_stack()
    stack.start_web()
    stack.start_worker("--concurrency=1")
    (stack.directory / "api.json").write_bytes(stack.http.get("/api/openapi.json").content)
    (stack.directory / "config.yml").write_text("post_hooks: []")
    subprocess.run(
        [
            *(sys.executable, "-m", "openapi_python_client", "generate", "--path=api.json"),
            *("--config=config.yml", "--meta=none", "--output-path=shop_client"),
            "--fail-on-warning",
        ],
        cwd=stack.directory,
        env=os.environ,
        check=True,
    )
    monkeypatch.syspath_prepend(stack.directory)
    client = import_module("shop_client").AuthenticatedClient(
        stack.url, stack.token, raise_on_unexpected_status=True, httpx_args={"trust_env": False}
    )

    def call(operation, *path, **arguments):
        module = import_module(f"shop_client.api.{operation}")
        return module.sync(*path, client=client, **arguments)

    with client:
        yield call


def test_a_generated_client_runs_the_main_job(call):
    models = import_module("shop_client.models")
    new = models.NewOrder(
        currency="EUR",
        country="DE",
        reference="A-1",
        lines=[models.NewLine(quantity="2", unit_price="7.50")],
    )
    order = call("orders.create_order", body=new)
    duplicate = call("orders.create_order", body=new)
    assert (duplicate.errors[0].field, duplicate.order_id) == ("reference", order.id)
    items = [models.Upsert(order=new), models.OrderEdit(order_id=order.id + 1)]
    results = call("orders.apply_edits", body=models.Edits(edits=items)).results
    assert [result.status for result in results] == [202, 404]

    failure = call("orders.get_totals", order.id, wait=30)
    assert (failure.status, failure.cause.code) == (409, "missing_tax_rate")
    assert failure.totals.state == "failed"
    call("tax_rates.create_tax_rate", body=models.NewTaxRate(country="DE", rate="19"))

    more = models.LinesEdit(update=[models.LineUpdate(id=order.lines[0].id, quantity_change="2")])
    edit = call("orders.edit_lines", order.id, body=more, idempotency_key="click-1")
    totals = call("orders.get_totals", order.id, generation=edit.generation, wait=30)
    assert totals.total == "35.70"

    assert call("orders.confirm_order", order.id, total="1.00").status == 412
    assert call("orders.confirm_order", order.id, total=totals.total).status == "confirmed"
    [listed] = call("orders.list_orders", created_after=order.created_at).items
    assert listed.totals.total == "35.70"
    assert call("events.list_events").items[-1].type_ == "order.confirmed"
