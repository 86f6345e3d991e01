"""The admin's upload, preview and download."""

import pytest
from django.contrib.auth.models import Permission, User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db.models import F
from django.urls import reverse

from orders.admin import imports
from orders.files import limits, stage, uploads
from orders.models import Change, Order, Upload
from tests.integration.files.helpers import HEADER, rows_of
from tests.support.orders import make_order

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
    assert "19.00 EUR" in page.text
    assert "<b>B" not in page.text
    assert not Order.objects.exists()

    assert press_import(admin_client, page).url == reverse("admin:orders_order_changelist")
    assert (Order.objects.count(), Upload.objects.count()) == (2, 0)
    assert set(Change.objects.values_list("actor", flat=True)) == {"admin"}
    assert "has been imported" in press_import(admin_client, page).text


def test_an_error_is_mended_with_an_option_and_no_second_upload(admin_client):
    page = preview(admin_client, FILE.replace("EUR", "Euro"))
    assert "--alias Euro=" in page.text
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
    response = client.get(reverse("admin:orders_order_export"), {"q": "A-", "status": "open"})
    rows = rows_of(response.getvalue().decode("utf-8-sig"))
    assert [row["reference"] for row in rows] == ["A-1", "A-2"]


def test_the_download_needs_permission(db, client):
    log_in(client, "add")
    assert client.get(reverse("admin:orders_order_export")).status_code == 403
