"""People can find out what happened."""

import re

from playwright.sync_api import expect

from tests.acceptance.desk.steps import (
    AUDITS,
    DASHBOARD,
    DELIVERIES,
    LINE,
    TAX_RATES,
    TOKENS,
    create,
    edit_lines,
    expect_message,
    read,
    send,
    unique,
    unrated_line,
)
from tests.support.admin import LIST, url_of
from tests.support.browser import PASSWORD
from tests.support.receiver import Reply
from tests.support.stack import FLOWER_LOGIN
from tests.support.waiting import wait_until


def test_an_order_leads_to_the_task_that_priced_it_which_names_the_order(page, desk):
    desk.settle(order_id := create(desk))
    page.goto(url_of(order_id))
    url = page.get_by_role("link", name="The task that priced it").get_attribute("href")
    login = dict(zip(("username", "password"), FLOWER_LOGIN, strict=True))
    with page.context.browser.new_context(http_credentials=login) as context:
        flower = context.new_page()
        wait_until(lambda: flower.goto(url).ok)
        expect(flower.locator("body")).to_contain_text(f"totals: 1 row, live ({order_id})")


def test_history_tells_every_line_in_full_and_the_confirmed_total(page, desk):
    order_id = create(desk, *[LINE] * 25)
    first, *others = (line["id"] for line in read(desk, order_id)["lines"])
    edit_lines(desk, order_id, update=[{"id": each, "unit_price": "12.5"} for each in others])
    added = LINE | {"sku": "MUG", "discount": "1", "weight_grams": 300, "tax_class": "kitchen"}
    edit_lines(desk, order_id, remove=[first], add=[added])
    desk.http.post(f"/api/orders/{order_id}/confirm").raise_for_status()
    page.goto(url_of(order_id, "history"))
    for sentence in (
        "Total: €309.00",
        "Removed line 1. 1 × €10.00",
        "Added line 25, MUG. 1 × €10.00; Discount: €1.00",
        "Unit weight (g): 300; Tax class: kitchen; Tax rate: 0%",
        *(f"Changed line {number}. Unit price: €10.00 → €12.50" for number in (2, 25)),
    ):
        expect(page.locator(".history")).to_contain_text(sentence)


def test_history_gives_repricings_and_repairs_with_their_cause(page, desk):
    rate, line = desk.add_rate("19")
    desk.settle(order_id := create(desk, line))
    desk.http.patch(f"/api/orders/{order_id}", json={"customer": "Ann"}).raise_for_status()
    desk.settle(order_id)
    desk.sql("UPDATE orders_taxrate SET rate = 7 WHERE id = %s", rate["id"], watched=True)
    assert desk.settle(order_id)["total"] == "10.70"
    desk.sql("UPDATE orders_totals SET total = 1 WHERE order_id = %s", order_id)
    page.goto(AUDITS)
    page.get_by_label("Repair what it finds").check()
    send(page, "Start an audit")
    expect(page.locator(".field-progress")).to_contain_text("Finished")
    desk.settle(order_id)

    page.goto(url_of(order_id, "history"))
    repair, repricing, *_ = page.locator(".history tbody tr").all()
    expect(repair).to_contain_text(re.compile(r"Repaired.*audit \d+ found it wrong", re.DOTALL))
    for words in "Total: €11.90 → €10.70", "was changed. Rate: 19% → 7%":
        expect(repricing).to_contain_text(words)
    expect(repricing).not_to_contain_text("was added")

    desk.http.patch(f"/api/tax-rates/{rate['id']}", json={"rate": "7.25"}).raise_for_status()
    page.goto(f"{TAX_RATES}{rate['id']}/change/")
    page.get_by_label("Rate %").fill("8")
    send(page, "Save")
    page.goto(url_of(order_id, "history"))
    page.get_by_role("link", name=line["tax_class"]).last.click()
    actors = ["clerk", "tests (API)", "SQL or a script", "tests (API)"]
    expect(page.locator(".history td:nth-child(2)")).to_have_text(actors)
    changes = ["7.25% → 8%", "7% → 7.25%", "19% → 7%", "Rate: 19%"]
    expect(page.locator(".history td:nth-child(4)")).to_contain_text(changes)


def test_deleting_a_rate_says_how_many_orders_it_will_fail(page, desk):
    general, line = desk.add_rate()
    body = {"rate": "5", "tax_class": line["tax_class"], "country": "DE"}
    german = desk.http.post("/api/tax-rates", json=body).json()
    for country in "DE", "FR", "FR":
        create(desk, line, country=country)
    page.goto(f"{TAX_RATES}{german['id']}/delete/")
    expect_message(page, "info", "No order will fail")
    page.goto(f"{TAX_RATES}{general['id']}/delete/")
    expect_message(page, "warning", "will fail 2 open orders")


def test_a_warning_on_the_dashboard_leads_to_all_its_orders(page, desk, subscribe):
    subscribe(page, Reply(500))
    line, customer = unrated_line(), unique()
    for order_id in [create(desk, line, customer=customer) for _ in range(3)]:
        desk.settle(order_id)
    desk.settle(create(desk, unrated_line(), customer="Another cause"))
    page.goto(DASHBOARD)
    expect(page.locator(".recalc-trouble", has_text="webhook endpoint")).to_be_visible()
    expect(page.locator("#recalc-troubles .recalc-trouble:not(:has(a))")).to_have_count(0)

    page.get_by_role("link", name=line["tax_class"]).click()
    expect(page.locator(".field-buyer")).to_have_text([customer] * 3)
    page.go_back()
    page.get_by_role("link", name="All failed orders").click()
    expect(page.locator(".field-buyer").first).to_have_text("Another cause")
    page.go_back()
    page.get_by_role("link", name="Its failed deliveries").click()
    expect(page.locator(".field-answer").first).to_have_text("500")


def test_the_delivery_log_finds_an_order_links_to_it_and_marks_replays(page, desk, subscribe):
    subscribe(page)
    order_id = create(desk, reference=(reference := unique()))
    for count, replay in enumerate([False, True], start=1):
        wait_until(lambda n=count: desk.count("orders_delivery", "order_id", order_id) == n)
        page.goto(f"{DELIVERIES}?q={f'Order {order_id}' if replay else reference}")
        if not replay:
            page.check("#action-toggle")
            page.select_option("[name=action]", label="Replay the selected events")
            send(page, "Go")
    expect(page.locator("td.field-kind")).to_have_text(["1 (replay)", "1"])
    page.get_by_role("link", name=f"Order {order_id}").first.click()
    expect(page.locator("#content h1")).to_have_text(reference)


def search(page, url, text):
    page.goto(url)
    page.fill("#searchbar", text)
    send(page, "Search")


def test_search_finds_orders_as_people_type_them(page, desk):
    names = "Ana García", "John Smith", "Mr O'Brien", "Mrs D’Arcy", "Søren Łuk"
    ids = [create(desk, customer=name, reference=f"Web-aB{n}") for n, name in enumerate(names)]
    typed = "garcia", "Smith, John", "o’brien", "D'Arcy", "soren luk", f"Order {ids[0]}", "WEB-Ab1"
    for text, name in zip(typed, [*names, *names[:2]], strict=True):
        search(page, LIST, text)
        expect(page.locator(".field-buyer")).to_have_text([name])


def test_search_finds_a_rate_by_its_region_s_name(page, desk):
    rates = [desk.add_rate(country="US", region=region)[0] for region in ("CA", "NY")]
    search(page, TAX_RATES, "california")
    expect(page.locator("#result_list")).to_contain_text(rates[0]["tax_class"])
    expect(page.locator("#result_list")).not_to_contain_text(rates[1]["tax_class"])


def test_a_refusal_names_the_permission_and_a_token_shows_its_real_rights(page, desk):
    page.goto("/admin/auth/user/add/")
    page.get_by_label("Username").fill(name := unique())
    for field in "#id_password1", "#id_password2":
        page.fill(field, PASSWORD)
    send(page, "Save")
    offered = page.locator("#id_user_permissions_from option")
    expect(offered.filter(has_text="Can view event")).to_have_count(1)
    useless = re.compile("session|content type|log entry|line$|access|(add|delete) permission")
    expect(offered.filter(has_text=useless)).to_have_count(0)
    for right in "view order", "add API token", "change API token":
        offered.filter(has_text=f"Can {right}").dblclick()
    page.get_by_label("Staff status").check()
    send(page, "Save")

    page.context.clear_cookies()
    page.goto(LIST)
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    send(page, "Log in")
    refused = {TAX_RATES: "view tax rate", DASHBOARD: "view dashboard", f"{LIST}add/": "add order"}
    for url, permission in refused.items():
        page.goto(url, referer=desk.url + LIST)
        expect(page.locator("#content")).to_contain_text(f"“Can {permission}”")
    page.get_by_role("link", name="Go back").click()
    expect(page).to_have_url(LIST)

    page.goto(f"{TOKENS}add/")
    page.get_by_label("Name").fill(name)
    send(page, "Save")
    bearer = {"Authorization": f"Bearer {page.inner_text('#token')}"}
    assert desk.http.get("/api/orders", headers=bearer).status_code == 200
    page.get_by_role("link", name="Done").click()
    expect(page.locator("td.field-access")).to_have_text("View orders")
    page.locator("th.field-name a").click()
    send(page, "Revoke this token")
    assert desk.http.get("/api/orders", headers=bearer).status_code == 401


def test_the_admin_links_to_the_api_s_docs(page):
    page.goto("/admin/")
    page.get_by_role("link", name="API docs").click()
    expect(page).to_have_url("/api/docs")
