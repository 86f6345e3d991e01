"""The admin's upload, preview and download."""

from html import unescape
from pathlib import Path

import pytest
from django.contrib.auth.models import Permission, User
from django.contrib.staticfiles import finders
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db.models import F
from django.urls import reverse

from orders.admin import imports
from orders.files import importer, limits, stage, uploads
from orders.models import Change, Line, Order, Upload
from recalc.testing import settle
from tests.integration.files.helpers import HEADER, cells_of, lines_of, order, rows_of
from tests.support.orders import add_line, make_order

FILE = f"{HEADER}A,EUR,MUG,2,9.50,19\n<b>B</b>,EUR,TEA,1,4.20,7\n"


def post(client, **data):
    return client.post(reverse("admin:orders_order_import"), data)


def preview(client, content=FILE, **options):
    return post(client, file=SimpleUploadedFile("orders.csv", content.encode()), **options)


def press_import(client, page, **options):
    shown = {"upload": page.context["upload"].pk, "import": page.context["fingerprint"]}
    return post(client, **shown, **options)


def log_in(client, *verbs):
    user = User.objects.create_user("clerk", is_staff=True)
    user.user_permissions.set(Permission.objects.filter(codename__in=[f"{v}_order" for v in verbs]))
    client.force_login(user)


def test_a_preview_saves_no_order_and_the_import_drops_the_file(admin_client):
    page = preview(admin_client)
    assert "2 orders created with 2 lines" in page.text
    assert "22.61 EUR" in page.text
    assert "come to <strong>27.10 EUR" in page.text
    assert "<b>B" not in page.text
    assert not Order.objects.exists()

    assert press_import(admin_client, page).url == reverse("admin:orders_order_changelist")
    assert (Order.objects.count(), Upload.objects.count()) == (2, 0)
    assert set(Change.objects.values_list("actor", flat=True)) == {"admin"}
    assert "has been imported" in press_import(admin_client, page).text


def test_an_error_is_mended_with_an_option_and_no_second_upload(admin_client):
    page = preview(admin_client, FILE.replace("EUR", "Euro"))
    assert '"Euro=VALUE" in the field Alias' in unescape(page.text)
    assert "--" not in str(page.context["problems"][0])
    assert 'name="import"' not in page.text
    kept = page.context["upload"].pk
    assert (
        "FROM=TO"
        in post(admin_client, upload=kept, alias="Euro").context["form"].errors["alias"][0]
    )
    page = post(admin_client, upload=kept, alias="Euro=EUR\r\nx=y")
    press_import(admin_client, page, alias="Euro=EUR\r\nx=y")
    assert Order.objects.count() == 2


def test_a_changed_option_is_previewed_first(admin_client):
    page = press_import(admin_client, preview(admin_client), update="on")
    assert "here is a new preview" in page.text
    assert not Order.objects.exists()


HUNDRED = HEADER + "".join(f"N{number},EUR,MUG,1,10,0\n" for number in range(100))
LAST_CHANGED = HUNDRED.replace("N99,EUR,MUG,1", "N99,EUR,MUG,3")


def test_the_preview_lists_changes_first(admin_client, load):
    load(HUNDRED)
    settle()
    page = preview(admin_client, f"{LAST_CHANGED}New,EUR,TEA,1,4,0", update="on")
    changed, new, *skipped = page.context["report"].preview.orders
    assert (changed.reference, changed.changes) == ("N99", ['"MUG": quantity 1 → 3'])
    assert (changed.total_before, changed.total) == ("10.00 EUR", "30.00 EUR")
    assert (new.action, {other.action for other in skipped}) == ("create", {"skip"})


def add_through_the_orm(order_id):
    Line.objects.create(order_id=order_id, quantity=1, unit_price=10, tax_rate=0)


@pytest.mark.parametrize("add", [add_line, add_through_the_orm])
@pytest.mark.parametrize("edited", ["N5", "N99"])
def test_an_order_edited_since_the_preview_gives_a_new_preview(admin_client, load, edited, add):
    load(HUNDRED)
    page = preview(admin_client, LAST_CHANGED, update="on")
    add(order(edited).pk)
    page = press_import(admin_client, page, update="on")
    assert "Orders or rates have changed, so here is a new preview" in page.text
    assert "Removes 1 × a line at 10" in page.text
    assert (len(lines_of(edited, "id")), lines_of("N99", "quantity")[0]) == (2, 1)

    assert press_import(admin_client, page, update="on").status_code == 302
    assert (len(lines_of(edited, "id")), lines_of("N99", "quantity")) == (1, [3])


def test_an_order_edited_during_the_import_is_not_overwritten(admin_client, load, monkeypatch):
    load(HUNDRED)
    page, save = preview(admin_client, LAST_CHANGED, update="on"), importer.save
    monkeypatch.setattr(importer, "save", lambda *given: (add_line(order("N99").pk), save(*given)))
    assert "changed since the preview" in press_import(admin_client, page, update="on").text
    assert lines_of("N99", "quantity") == [1, 1]


def test_the_preview_names_an_order_that_cannot_be_priced(admin_client):
    page = preview(admin_client, f"{FILE}C,EUR,MUG,1,1,\n")
    assert 'Order "C": it cannot be priced. No tax rate' in unescape(page.text)
    first = page.context["report"].preview.orders[0]
    assert (first.reference, first.unpriced) == ("C", True)


def test_the_page_names_its_columns_and_its_sample_imports(admin_client):
    page = admin_client.get(reverse("admin:orders_order_import"))
    assert "<code>unit_price</code>" in page.text
    assert "sample-orders" in page.text
    page = preview(admin_client, Path(finders.find("orders/sample-orders.csv")).read_text())
    report = page.context["report"]
    assert (report.counts["created"], report.notes()) == (2, [])


def test_differing_totals_are_shown_after_the_import(admin_client):
    content = "reference,currency,quantity,unit_price,tax_rate,total\nA,EUR,1,10,0,11\n"
    page = press_import(admin_client, preview(admin_client, content))
    assert "total 11 in the file, 10.00 here" in page.text
    assert Order.objects.count() == 1


def test_a_long_import_goes_on_in_another_request(admin_client, monkeypatch):
    monkeypatch.setattr(imports, "SAVING_SECONDS", 0)
    monkeypatch.setattr(stage, "CHUNK_ORDERS", 1)
    page = press_import(admin_client, preview(admin_client))
    assert ("Import the rest" in page.text, Order.objects.count()) == (True, 1)
    assert press_import(admin_client, page).status_code == 302
    assert Order.objects.count() == 2


def test_a_file_past_the_limit_is_not_kept(admin_client, monkeypatch):
    monkeypatch.setattr(limits, "UPLOAD", limits.UPLOAD._replace(file=10))
    assert "Use the import_orders command" in preview(admin_client).text
    assert not Upload.objects.exists()


@pytest.mark.parametrize("verbs", [["view"], ["add"], ["change"]])
def test_importing_needs_both_permissions(db, client, verbs):
    log_in(client, *verbs)
    assert preview(client).status_code == 403
    url = reverse("admin:orders_order_import")
    assert url not in client.get(reverse("admin:orders_order_changelist")).text


def test_an_upload_is_its_uploader_s_alone(admin_client, client):
    page = preview(admin_client)
    log_in(client, "add", "change")
    assert "Choose a file" in press_import(client, page).text
    assert not Order.objects.exists()


def test_uploads_are_few_and_expire(admin_client):
    for _ in range(uploads.KEPT_PER_USER + 2):
        page = preview(admin_client)
    uploads.drop_old()
    assert Upload.objects.count() == uploads.KEPT_PER_USER
    Upload.objects.update(created_at=F("created_at") - uploads.KEPT_FOR)
    assert "has expired" in press_import(admin_client, page).text
    uploads.drop_old()
    assert not Upload.objects.exists()


def test_the_download_follows_the_list(db, client):
    for reference in "A-1", "A-2", "B-1":
        make_order(reference=reference)
    log_in(client, "view")
    search = {"q": "A-", "status": "open"}
    book = client.get(reverse("admin:orders_order_export"), search).getvalue()
    text = client.get(reverse("admin:orders_order_export_csv"), search).getvalue()
    for rows in cells_of(book), rows_of(text.decode("utf-8-sig")):
        assert [row["reference"] for row in rows] == ["A-1", "A-2"]


def test_the_download_needs_permission(db, client):
    log_in(client, "add")
    assert client.get(reverse("admin:orders_order_export")).status_code == 403
