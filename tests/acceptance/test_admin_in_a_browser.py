"""The order desk in real Chromium, against a running stack."""

import csv
import json
from decimal import Decimal
from uuid import uuid4

from playwright.sync_api import expect

from tests.acceptance.desk.steps import LINE, create, expect_total, fill_line, press, read
from tests.support.admin import LIST, url_of
from tests.support.outside import outside_data


def test_a_save_is_pending_until_a_worker_comes_and_then_shows_without_a_reload(
    make_stack, open_admin
):
    stack = make_stack()
    web = stack.start_web()
    order_id = create(stack)
    page, list_page = open_admin(stack), open_admin(stack)
    page.goto(url_of(order_id))
    fill_line(page, 0, quantity="3")
    press(page, "Save")
    expect(page.locator(".messagelist")).to_contain_text("saved")
    expect(page.locator("#totals .badge")).to_have_text("Pending")
    expect(page.locator("#totals")).to_contain_text("No worker is running")
    list_page.goto(LIST)
    expect(list_page.locator(".field-state")).to_have_text("Pending")
    for each in page, list_page:
        each.evaluate("window.neverReloaded = true")

    stack.start_worker("--concurrency=1")
    expect_total(page, "€30.00")
    expect(page.locator("#totals")).not_to_contain_text("No worker is running")
    expect(list_page.locator(".field-total")).to_have_text("€30.00")
    expect(list_page.locator(".field-state")).to_have_text("Current")
    assert page.evaluate("window.neverReloaded")
    assert list_page.evaluate("window.neverReloaded")

    stack.redis.stop()
    expect(page.locator("#totals")).to_contain_text("Redis cannot be reached")
    web.kill()
    expect(page.get_by_text("These totals may be out of date")).to_be_visible()


def test_a_first_order_meets_a_missing_rate_and_ends_confirmed(admin_page):
    page, tax_class = admin_page, uuid4().hex
    page.goto(f"{LIST}add/")
    page.get_by_label("Currency").select_option(label="US Dollar (USD)")
    page.get_by_label("Country").select_option(label="United States")
    page.get_by_label("Region").select_option(label="California (CA)")
    fill_line(page, 0, quantity="2", unit_price="500", tax_class=tax_class)
    press(page, "Add a line")
    fill_line(page, 1, unit_price="5", tax_rate="0")
    press(page, "Save")

    page.get_by_role("link", name="Add this tax rate").click()
    expect(page.locator("#id_region")).to_have_value("CA")
    expect(page.locator("#id_rate")).to_be_focused()
    page.keyboard.type("7.25")
    press(page, "Save")
    expect_total(page, "$1,077.50")
    expect(page.locator("#totals")).to_contain_text("7.25% of $1,000.00")

    page.get_by_role("link", name="Confirm…").click()
    expect(page.locator("td.field-total")).to_have_text("$1,077.50")
    press(page, "Yes, confirm this order")
    expect(page.locator("#totals .badge")).to_have_text("Final")
    expect(page.locator("#order_form input:visible")).to_have_count(0)


def test_a_stale_form_keeps_both_people_s_edits(admin_page, stack):
    page, order_id = admin_page, create(stack)
    page.goto(url_of(order_id))
    fill_line(page, 0, quantity="2")
    stack.http.patch(f"/api/orders/{order_id}/lines", json={"add": [LINE | {"sku": "LATE"}]})
    expect(page.locator("#totals")).to_contain_text("has changed since you opened it")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("Added line 2, LATE")
    expect(page.locator("[name=lines-0-quantity]")).to_have_value("2")
    assert [line["quantity"] for line in read(stack, order_id)["lines"]] == ["1", "1"]
    press(page, "Save")
    expect_total(page, "€30.00")
    page.get_by_role("link", name="History").click()
    expect(page.locator(".history td:nth-child(2)")).to_have_text(
        ["clerk", "tests (API)", "tests (API)"]
    )


def test_typing_is_neither_lost_by_leaving_nor_saved_twice(admin_page, stack):
    page, reference, dialogs = admin_page, uuid4().hex, []
    page.on("dialog", lambda dialog: dialogs.append(dialog.type) or dialog.dismiss())
    page.goto(f"{LIST}add/")
    page.get_by_label("Currency").select_option("EUR")
    page.get_by_label("Customer").fill(reference)
    page.get_by_role("link", name="Home").click(no_wait_after=True)
    expect(page.get_by_label("Customer")).to_have_value(reference)
    page.get_by_role("button", name="Save", exact=True).dblclick()
    expect_total(page, "€0.00")
    assert dialogs == ["beforeunload"]
    assert stack.sql("SELECT count(*) FROM orders_order WHERE customer = %s", reference) == [(1,)]


def test_the_list_confirms_and_exports_what_is_selected(admin_page, stack):
    page, customer = admin_page, f"<img src=x onerror=fail()>{uuid4().hex}"
    ids = [create(stack, customer=customer) for _ in range(2)]
    page.goto(LIST)
    page.fill("#searchbar", customer)
    press(page, "Search")
    expect(page.locator(".field-buyer")).to_have_text([customer] * 2)
    expect(page.locator(".field-state")).to_have_text(["Current"] * 2)
    page.check("#action-toggle")
    page.select_option("[name=action]", "confirm")
    press(page, "Go")
    press(page, "Yes, confirm 2 orders")
    expect(page.locator(".field-state")).to_have_text(["Final"] * 2)
    assert {read(stack, order_id)["status"] for order_id in ids} == {"confirmed"}

    page.check("#action-toggle")
    page.select_option("[name=action]", "export_csv")
    with page.expect_download() as download:
        press(page, "Go")
    assert download.value.path().read_text().count(customer) == 2


def test_a_line_of_the_real_order_of_1114_lines_is_found_and_changed(admin_page, stack):
    folder = outside_data("online-retail")
    with (folder / "2011-10-31.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["InvoiceNo"] == "573585"]
    names = {"sku": "StockCode", "description": "Description"}
    names |= {"quantity": "Quantity", "unit_price": "UnitPrice"}
    lines = [LINE | {ours: row[theirs] for ours, theirs in names.items()} for row in rows]
    subtotal = Decimal(json.loads((folder / "subtotals.json").read_text())["573585"])
    page = admin_page
    page.goto(url_of(create(stack, *lines, currency="GBP")))
    expect(page.locator("#lines h2")).to_have_text("Lines (1,114)")
    expect_total(page, f"£{subtotal:,}")

    page.get_by_label("Find a line").fill("#1000")
    page.keyboard.press("Enter")
    expect(page.locator("[name=lines-0-sku]")).to_have_value(lines[999]["sku"])
    fill_line(page, 0, quantity=str(int(lines[999]["quantity"]) + 1))
    page.keyboard.press("Enter")
    expect_total(page, f"£{subtotal + Decimal(lines[999]['unit_price']):,}")


def test_far_down_a_long_order_the_headings_and_the_focused_line_stay_in_view(admin_page, stack):
    page = admin_page
    page.goto(url_of(create(stack, *[LINE] * 60)))
    for index in range(10, 45):
        page.focus(f"[name=lines-{index}-quantity]")
        focused = page.locator(":focus").bounding_box()
        assert focused["y"] + focused["height"] <= page.locator(".save-bar").bounding_box()["y"]
    expect(page.locator("#lines th.quantity")).to_be_in_viewport()
    page.locator("#lines > .pages").get_by_role("link", name="2").click()
    expect(page.locator("#lines td.position").first).to_have_text("51")
