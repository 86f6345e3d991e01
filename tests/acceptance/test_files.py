"""Import and export as real commands, and in a browser."""

import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.support.stack import ROOT
from tests.support.waiting import wait_until


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "orders.csv"
    path.write_text("Invoice;Country;Quantity;Price\n" + "Uploaded;EIRE;2;1,25\n" * 5000)
    return path


def test_an_upload_is_mended_previewed_imported_and_priced(stack, open_admin, file):
    page = open_admin(stack, viewport={"width": 420, "height": 900})
    page.goto("/admin/orders/order/import/")
    page.get_by_label("File").set_input_files(file)
    page.get_by_label("Currency").fill("EUR")
    page.get_by_label("Tax rate").fill("10")
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_text('"EIRE" is not a country')).to_be_visible()

    page.get_by_label("Alias").fill("EIRE=IE")
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_role("cell", name="13750.00 EUR")).to_be_visible()
    page.wait_for_load_state()
    assert page.evaluate("document.documentElement.scrollWidth") == 420

    def totals():
        found = stack.http.get("/api/orders", params={"reference": "Uploaded"}).json()["items"]
        return [order["totals"]["total"] for order in found]

    assert totals() == []
    page.get_by_role("button", name="Import").click()
    wait_until(lambda: totals() == ["13750.00"])


def test_a_new_database_is_named_and_a_closed_pipe_is_quiet(make_stack, file):
    stack = make_stack(migrated=False)
    importing = "import_orders", str(file), "--currency=EUR", "--alias=EIRE=IE"
    for command in importing, ["export_orders"]:
        result = stack.manage(*command, check=False)
        assert (result.returncode, result.stdout) == (1, "")
        assert "Run the migrate command" in result.stderr

    stack.manage("migrate")
    stack.manage(*importing)
    with subprocess.Popen(
        [sys.executable, "manage.py", "export_orders"],
        cwd=ROOT,
        env=stack.env,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as export:
        assert export.stdout.readline().startswith(b"reference,")
        export.stdout.close()
        assert export.stderr.read() == b""

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [sys.executable, "manage.py", "recalc", "status"]
    with subprocess.Popen(command, cwd=ROOT, env=stack.env, **pipes) as status:
        status.stdout.close()
        assert status.stderr.read() == b""
