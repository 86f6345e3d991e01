"""The API does what its OpenAPI document and its manual say."""

import json
import os
import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.support import programs
from tests.support.api import LINE
from tests.support.stack import ROOT

# JSON Schema cannot say that a country exists, that an ETag is fresh or that an order is open.
SCHEMATHESIS = """
[checks]
positive_data_acceptance.expected-statuses = ["2xx", "404", "409", "410", "412", "422"]
negative_data_rejection.expected-statuses = ["400", "401", "404", "409", "412", "422"]

[[operations]]
include-operation-id = "get_totals"
parameters = { wait = 0 }
"""


@pytest.fixture
def new_stack(make_stack):
    stack = make_stack()
    stack.start_web()
    stack.start_worker("--concurrency=1")
    return stack


def test_schemathesis_finds_no_crash_and_no_mismatch(new_stack):
    stack = new_stack
    for _ in range(20):  # so that small ids lead somewhere
        stack.http.post("/api/orders", json={"currency": "EUR", "lines": [LINE]})
    (stack.directory / "schemathesis.toml").write_text(SCHEMATHESIS)
    run = subprocess.run(
        [
            *(sys.executable, "-m", "schemathesis.cli", "run", f"{stack.url}/api/openapi.json"),
            *("--checks=all", "--seed=1", "--max-examples=25", "--generation-database=none"),
            *("--header", f"Authorization: Bearer {stack.token}", "--no-color"),
            "--suppress-health-check=all",
        ],
        cwd=stack.directory,
        env=os.environ | {"NO_PROXY": "127.0.0.1"},
        capture_output=True,
        text=True,
        timeout=900,
        check=False,
    )
    print(run.stdout, run.stderr)
    assert run.returncode == 0
    [(edits,)] = stack.sql("SELECT count(*) FROM orders_change WHERE action = 'edited'")
    assert edits > 0


def shows(actual, example):
    """An example may leave keys out."""
    if isinstance(example, dict):
        return all(key in actual and shows(actual[key], value) for key, value in example.items())
    if isinstance(example, list):
        return len(actual) == len(example) and all(map(shows, actual, example))
    return actual == example


def test_the_manuals_examples_give_the_answers_that_it_shows(new_stack):
    programs.require("curl")
    manual = (ROOT / "docs" / "api.md").read_text("utf-8")
    setup, *_ = re.findall(r"^api\(\) .*?^}$", manual, re.MULTILINE | re.DOTALL)
    examples = re.findall(r"```sh\n(api [^`]+)```\n\n```json\n([^`]+)```", manual)
    assert len(examples) == manual.count("```json") > 0
    env = os.environ | {"URL": new_stack.url, "TOKEN": new_stack.token, "NO_PROXY": "127.0.0.1"}
    for command, answer in examples:
        output = subprocess.check_output(["sh", "-c", f"{setup}\n{command}"], env=env, text=True)
        assert shows(json.loads(output), json.loads(answer)), f"{command}gave {output}"


def test_a_token_from_the_admin_creates_an_order_on_the_docs_page(admin_page):
    page = admin_page
    page.goto("/admin/orders/token/add/")
    page.get_by_label("Name").fill("newcomer")
    page.get_by_role("button", name="Save", exact=True).click()
    token = page.locator("#token").inner_text()

    page.goto("/api/docs")
    page.get_by_role("button", name="Authorize").click()
    page.get_by_label("auth-bearer-value").fill(token)
    page.get_by_label("Apply credentials").click()
    page.get_by_role("button", name="Close").last.click()
    page.get_by_text("Create Order").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table .response .response-col_status")).to_have_text("202")
