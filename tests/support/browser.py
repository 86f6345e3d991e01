"""Real Chromium, logged in to a stack's admin. tests/conftest.py makes the fixtures available.

    def test_the_list(admin_page):  # on the shared `stack`
        admin_page.goto("/admin/orders/order/")

    def test_on_another_stack(make_stack, open_admin):
        stack = make_stack()
        stack.start_web()
        page = open_admin(stack, color_scheme="dark")

A script error in a page, or a request to any other host, fails the test.
"""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import programs

USERNAME, PASSWORD = "clerk", "test-password"
TIMEOUT_MS = 60_000

_ADD_USER = f"""
from django.contrib.auth.models import User
if not User.objects.filter(username={USERNAME!r}).exists():
    User.objects.create_superuser({USERNAME!r}, password={PASSWORD!r})
"""


# Not for the session: while Playwright's event loop runs, Django refuses queries in this thread.
@pytest.fixture(scope="module")
def chromium():
    path = programs.require("chromium-headless-shell")
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright, pytest.MonkeyPatch.context() as patch:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        browser = playwright.chromium.launch(executable_path=path)
        yield browser
        browser.close()


@pytest.fixture(scope="session")
def _logins():
    """Each stack's session cookie, since logging in takes seconds."""
    return {}


@pytest.fixture
def open_admin(chromium, _logins):
    """`open_admin(stack, **context_options)` gives a new page, logged in as a superuser."""
    faults = []

    def open_page(stack, **options):
        options = {"viewport": {"width": 1440, "height": 900}, **options}
        context = chromium.new_context(
            base_url=stack.url, storage_state=_logins.get(stack), **options
        )
        contexts.callback(context.close)
        context.set_default_timeout(TIMEOUT_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda request: note_if_foreign(request.url, stack))
        if stack not in _logins:
            _log_in(page, stack)
            _logins[stack] = context.storage_state()
        return page

    def note_if_foreign(url, stack):
        if url.startswith("http") and not url.startswith(f"{stack.url}/"):
            faults.append(f"Requested {url}")

    with ExitStack() as contexts:
        yield open_page
    assert faults == []


@pytest.fixture
def admin_page(open_admin, stack):
    return open_admin(stack)


def _log_in(page, stack):
    stack.manage("shell", "--command", _ADD_USER)
    page.goto("/admin/login/?next=/admin/")
    page.get_by_label("Username").fill(USERNAME)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Log in").click()
    page.wait_for_url("**/admin/")
