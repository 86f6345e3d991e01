"""A download that LibreOffice has opened and saved imports with no change."""

import subprocess

import pytest

from tests.integration.files.helpers import SAMPLES
from tests.support.programs import require

SAMPLE_FILES = ["codes-stay-text", "shopify-cancelled", "shopify-two-taxes"]
LINE = {"quantity": "1.125", "unit_price": "123456.123456", "tax_rate": "9.975"}
TEXTS = ["=1+1", "'90s", " padded ", "two\nlines", "two\r\nlines", "e\u0301", "TRUE", "MAR1", "50%"]
# Commas, double quotes and UTF-8; and on the way in, numbers and dates found as Excel finds them.
CSV_IN = "--infilter=CSV:44,34,76,1,,1033,false,true"
CSV_OUT = "csv:Text - txt - csv (StarCalc):44,34,76"


def open_and_save(path, folder):
    formats = (
        [CSV_IN, "--convert-to", CSV_OUT] if path.suffix == ".csv" else ["--convert-to", "xlsx"]
    )
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = [
        require("soffice"),
        profile,
        "--headless",
        *formats,
        "--outdir",
        folder / "saved",
        path,
    ]
    subprocess.run(command, check=True, capture_output=True, timeout=120)
    return folder / "saved" / path.name


@pytest.mark.parametrize("link", ["Download", "CSV"])
def test_a_download_survives_a_spreadsheet(make_stack, open_admin, tmp_path, link):
    stack = make_stack()
    stack.start_web()
    for name in SAMPLE_FILES:
        stack.manage("import_orders", SAMPLES / f"{name}.csv")
    lines = [LINE | {"sku": text, "description": text} for text in TEXTS]
    order = {"currency": "KWD", "customer": "=HYPERLINK(1)", "lines": lines}
    stack.http.post("/api/orders", json=order).raise_for_status()
    stack.manage("recalc", "flush")
    before = stack.manage("export_orders").stdout

    page = open_admin(stack)
    page.goto("/admin/orders/order/")
    with page.expect_download() as download:
        page.get_by_role("link", name=link, exact=True).click()
    path = tmp_path / download.value.suggested_filename
    download.value.save_as(path)
    assert path.suffix == {"Download": ".xlsx", "CSV": ".csv"}[link]

    saved = open_and_save(path, tmp_path)
    assert saved.read_bytes() != path.read_bytes()
    report = stack.manage("import_orders", saved).stdout
    assert report.startswith("0 orders created with 0 lines, 6 skipped")
    assert "match the file's on 6 orders, and differ on 0" in report
    assert stack.manage("export_orders").stdout == before
