"""A form is saved once, and keeps its typing."""

import pytest
from playwright.sync_api import expect

from tests.acceptance.desk.steps import (
    LINE,
    TAX_RATES,
    TOKENS,
    button,
    create,
    edit_lines,
    expect_message,
    expect_total,
    fill_line,
    press,
    read,
    send,
    unique,
)
from tests.support.admin import LIST, url_of
from tests.support.browser import PASSWORD, USERNAME


def begin_order(page):
    page.goto(f"{LIST}add/")
    page.get_by_label("Currency").select_option("EUR")
    page.get_by_label("Customer").fill(customer := unique())
    fill_line(page, 0, unit_price="5", tax_rate="0")
    return customer


def send_twice(page):
    """The server gets the next form, but its answer is lost, so the browser sends it again."""

    def lose_first_answer(route):
        if route.request.method == "POST":
            assert route.fetch(max_redirects=0).status in {200, 302}
        route.continue_()

    page.route("**/admin/orders/**", lose_first_answer)


def log_in_beside(page):
    other = page.context.new_page()
    other.goto("/admin/login/?next=/admin/")
    other.get_by_label("Username").fill(USERNAME)
    other.get_by_label("Password").fill(PASSWORD)
    send(other, "Log in")
    other.close()


def test_a_save_that_is_sent_again_adds_one_order_and_one_line(page, desk):
    customer = begin_order(page)
    send_twice(page)
    send(page, "Save")
    expect_message(page, "success", "The order is saved")
    assert desk.count("orders_order", "customer", customer) == 1

    press(page, "Add a line")
    fill_line(page, 1, sku=customer, unit_price="2", tax_rate="0")
    send(page, "Save")
    expect_message(page, "success", "The order is saved")
    assert desk.count("orders_line", "sku", customer) == 1


def test_reloading_a_new_token_s_page_makes_no_second_token(page, desk):
    page.goto(f"{TOKENS}add/")
    page.get_by_label("Name").fill(name := unique())
    send(page, "Save")
    expect(page.locator("#token")).to_contain_text("orc_")
    page.reload()
    expect_message(page, "info", "had been sent already")
    assert desk.count("orders_token", "name", name) == 1


@pytest.mark.parametrize("repeat", ["double click", "second request"])
@pytest.mark.parametrize("step", ["confirm", "delete", "import"])
def test_a_step_that_is_asked_for_twice_is_one_success(page, desk, step, repeat):
    if step == "import":
        rows = f"reference,currency,quantity,unit_price,tax_rate\n{unique()},EUR,1,5,0\n"
        page.goto(f"{LIST}import/")
        file = {"name": "orders.csv", "mimeType": "text/csv", "buffer": rows.encode()}
        page.set_input_files("[type=file]", file)
        send(page, "Preview")
    else:
        desk.settle(order_id := create(desk))
        page.goto(url_of(order_id, step))
    yes = button(page, "Import" if step == "import" else f"Yes, {step} this order")
    if repeat == "double click":
        yes.dblclick(delay=30)
    else:
        send_twice(page)
        yes.click()
    expect_message(page, "success", "1 ")


def test_typing_outlasts_being_logged_out(page, desk):
    customer = begin_order(page)
    page.context.clear_cookies(name="sessionid")
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("You have been logged out")
    log_in_beside(page)
    press(page, "Close")
    send(page, "Save")
    assert desk.count("orders_order", "customer", customer) == 1


def test_typing_can_be_saved_after_a_login_in_another_tab(page, desk):
    page.goto(f"{TAX_RATES}add/")
    page.get_by_label("Tax class").fill(tax_class := unique())
    page.get_by_label("Rate %").fill("5")
    page.context.clear_cookies(name="sessionid")
    log_in_beside(page)
    send(page, "Save")
    assert desk.count("orders_taxrate", "tax_class", tax_class) == 1


def test_typing_outlasts_a_server_that_does_not_answer(page, desk):
    customer = begin_order(page)
    page.context.set_offline(True)
    press(page, "Save")
    expect(page.get_by_role("dialog").get_by_text("does not answer")).to_be_visible()
    page.context.set_offline(False)
    press(page, "Close")
    send(page, "Save")
    assert desk.count("orders_order", "customer", customer) == 1


def test_a_region_survives_leaving_and_coming_back(page, desk):
    page.goto(f"{TAX_RATES}add/")
    page.get_by_label("Country").select_option("US")
    page.get_by_label("Region").select_option("NV")
    page.get_by_label("Tax class").fill(tax_class := unique())
    page.get_by_label("Rate %").fill("6.85")
    page.goto("/admin/")
    page.go_back()
    send(page, "Save")
    stored = desk.sql("SELECT country, region FROM orders_taxrate WHERE tax_class = %s", tax_class)
    assert stored == [("US", "NV")]


def test_an_endpoint_s_stale_form_is_a_conflict_and_undoes_nothing(page, desk, subscribe):
    subscribe(page)
    page.get_by_label("Name").fill("renamed")
    desk.sql("UPDATE orders_endpoint SET url = 'http://127.0.0.1:9/new', enabled = false")
    send(page, "Save")
    expect(page.locator(".errorlist.nonfield")).to_contain_text("changed after you opened it")
    send(page, "Save")
    stored = desk.sql("SELECT name, url, enabled FROM orders_endpoint")
    assert stored == [("renamed", "http://127.0.0.1:9/new", False)]


def test_typing_in_a_line_that_a_colleague_removed_is_kept(page, desk):
    order_id = create(desk, LINE, LINE | {"sku": "GONE"})
    page.goto(url_of(order_id))
    fill_line(page, 1, quantity="7")
    edit_lines(desk, order_id, remove=[read(desk, order_id)["lines"][1]["id"]])
    send(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("Line 2, which you edited, was removed")
    send(page, "Save")
    expect_total(page, "€80.00")
