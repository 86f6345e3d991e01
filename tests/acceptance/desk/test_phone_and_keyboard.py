"""Every page, at both widths and in both themes; and the keyboard."""

import os

import pytest
from playwright.sync_api import expect

from tests.acceptance.desk.steps import (
    AUDITS,
    DASHBOARD,
    DELIVERIES,
    ENDPOINTS,
    LAPTOP,
    LINE,
    PHONE,
    TAX_RATES,
    TOKENS,
    button,
    create,
    edit_lines,
    fill_line,
    press,
    send,
    unique,
    unrated_line,
)
from tests.support import programs
from tests.support.admin import LIST, url_of
from tests.support.receiver import Reply
from tests.support.waiting import wait_until

LONG = "WHOLESALE" * 6
SERIOUS_FAULTS = """async () => (await axe.run({resultTypes: ["violations"]})).violations
    .filter(({impact}) => impact === "serious" || impact === "critical")
    .map(({id, nodes}) => `${id}: ${nodes[0].target} ${nodes[0].any[0]?.message ?? ""}`)"""
# The admin's own lists of rates and the like may scroll, in a box of their own.
TOO_WIDE = """() => [document.documentElement, ...document.querySelectorAll("#content *")]
    .filter((box) => box === document.documentElement || getComputedStyle(box).overflowX === "auto")
    .filter((box) => box.scrollWidth > box.clientWidth + 1 && !box.matches("select"))
    .filter((box) => !box.matches("body:not(.model-order) .results"))
    .map((box) => `${box.tagName}.${box.className} scrolls sideways`)"""


def each_page(page, desk, subscribe):
    """Open every kind of page in turn, with something on it, and yield its name."""
    subscribe(page, Reply(500, b"Internal error"))
    endpoint = page.url
    rate, line = desk.add_rate(country="US", region="CA")
    line |= {"sku": "MUG-01", "description": "Stoneware mug, blue"}
    place = {"country": "US", "region": "CA", "customer": "Harbour Street Kitchen Supplies"}
    order, failed = create(desk, line, LINE, reference=LONG, **place), create(desk, unrated_line())
    final, drifted = create(desk, **place), create(desk)
    edit_lines(desk, order, add=[line])
    desk.http.post(f"/api/orders/{final}/confirm").raise_for_status()
    desk.http.patch(f"/api/tax-rates/{rate['id']}", json={"rate": 7})
    for order_id in order, failed, drifted:
        desk.settle(order_id)
    desk.sql("UPDATE orders_totals SET total = 9900 WHERE order_id = %s", drifted)
    [(delivery,)] = wait_until(
        lambda: desk.sql("SELECT id FROM orders_delivery ORDER BY id DESC LIMIT 1")
    )

    page.goto(AUDITS)
    send(page, "Start an audit")
    expect(page.locator(".field-progress")).to_contain_text("Finished")
    yield "audit"
    page.goto(f"{TOKENS}add/")
    page.get_by_label("Name").fill("warehouse")
    yield "token-add"
    send(page, "Save")
    yield "token-issued"
    page.reload()
    yield "token"
    urls = {
        "home": "/admin/",
        "orders": LIST,
        "order-add": f"{LIST}add/",
        "order": url_of(order),
        "order-failed": url_of(failed),
        "order-final": url_of(final),
        "history": url_of(order, "history"),
        "delete": url_of(order, "delete"),
        "confirm": f"{LIST}confirm/?ids={order},{failed},{final}",
        "import": f"{LIST}import/",
        "rates": TAX_RATES,
        "shipping-add": "/admin/orders/shippingrate/add/",
        **{
            f"rate-{end}": f"{TAX_RATES}{rate['id']}/{end}/"
            for end in ("change", "history", "delete")
        },
        "endpoints": ENDPOINTS,
        "endpoint": endpoint,
        "deliveries": DELIVERIES,
        "delivery": f"{DELIVERIES}{delivery}/change/",
        "refused": f"{DELIVERIES}add/",
        "tokens": TOKENS,
        "audits": AUDITS,
        "dashboard": DASHBOARD,
        "users": "/admin/auth/user/",
        "user": "/admin/auth/user/1/change/",
        "group-add": "/admin/auth/group/add/",
        "password": "/admin/password_change/",
    }
    for name, url in urls.items():
        assert page.goto(url).status == (403 if name == "refused" else 200), url
        yield name
    page.goto(f"{LIST}import/")
    rows = b"reference,currency,quantity,unit_price,tax_rate\nA-1,EUR,1,5,0\n"
    page.set_input_files("[type=file]", {"name": "a.csv", "mimeType": "text/csv", "buffer": rows})
    send(page, "Preview")
    yield "import-preview"
    page.goto(url_of(order))
    fill_line(page, 0, quantity="1,5")
    send(page, "Save")
    yield "order-invalid"
    page.context.clear_cookies()
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_be_visible()
    yield "logged-out"
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("/admin/")
    yield "login"
    desk.http.post(f"/api/orders/{drifted}/recalculate")


def test_every_page_passes_axe_in_both_themes_and_fits_a_phone(page, desk, subscribe):
    """Set SCREENSHOTS to a directory to get a picture of each."""
    page.context.add_init_script(programs.require_axe())
    # Between them, the two databases see each theme at each width.
    themes = ("dark", "light") if desk.database == "sqlite" else ("light", "dark")
    faults = []
    for name in each_page(page, desk, subscribe):
        for theme, size in zip(themes, (PHONE, LAPTOP), strict=True):
            page.emulate_media(color_scheme=theme, reduced_motion="reduce")
            page.set_viewport_size(size)
            page.evaluate("document.getAnimations().forEach((each) => each.finish())")
            found = page.evaluate(SERIOUS_FAULTS) + page.evaluate(TOO_WIDE)
            faults += [f"{name}, {theme}: {fault}" for fault in found]
            if folder := os.environ.get("SCREENSHOTS"):
                page.screenshot(path=f"{folder}/{size['width']}-{name}.png", full_page=True)
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("size", [PHONE, LAPTOP], ids=["phone", "laptop"])
def test_the_list_shows_customer_and_total_beside_a_long_reference(page, desk, size):
    create(desk, reference=(reference := unique() * 5), customer="A rather long customer's name")
    page.set_viewport_size(size)
    page.goto(f"{LIST}?q={reference}")
    expect(page.locator(".field-state")).to_have_text("Current")
    for cell in ".field-buyer", ".field-total .figure", ".field-state .badge":
        expect(page.locator(cell)).to_be_in_viewport(ratio=0.99)


def test_number_fields_ask_for_a_number_pad(page):
    page.goto(f"{LIST}add/")
    pads = {"quantity": "decimal", "unit_price": "decimal", "weight_grams": "numeric"}
    for name, pad in pads.items():
        expect(page.locator(f"[name=lines-0-{name}]")).to_have_attribute("inputmode", pad)
    page.goto(f"{TAX_RATES}add/")
    expect(page.get_by_label("Rate %")).to_have_attribute("inputmode", "decimal")


def test_a_live_refresh_keeps_the_focus(page, desk):
    def keeps_focus(control, change, result):
        control.focus()
        focused = control.element_handle()
        change()
        expect(page.locator("#content")).to_contain_text(result)
        assert focused.evaluate("(control) => control === document.activeElement")

    def add_line():
        edit_lines(desk, order_id, add=[LINE])

    desk.settle(order_id := create(desk, reference=(reference := unique())))
    page.goto(url_of(order_id))
    keeps_focus(button(page, "Recalculate now"), add_line, "€20.00")
    page.goto(url_of(order_id, "confirm"))
    keeps_focus(page.get_by_role("link", name="Go back"), add_line, "€30.00")
    page.goto(f"{LIST}?q={reference}")
    keeps_focus(page.get_by_role("link", name=reference), add_line, "€40.00")

    line = unrated_line()
    desk.settle(create(desk, unrated_line()))
    page.goto(DASHBOARD)
    keeps_focus(
        button(page, "Retry all"), lambda: [create(desk, line) for _ in range(4)], line["tax_class"]
    )
