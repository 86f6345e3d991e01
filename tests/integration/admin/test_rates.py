import pytest

from orders.admin.rates import RateForm
from orders.models import ShippingRate, TaxRate
from recalc.testing import settle
from tests.support.admin import LIST, Page, client_with, url_of
from tests.support.orders import line, make_order

pytestmark = pytest.mark.django_db

TAX, SHIPPING = "/admin/orders/taxrate/", "/admin/orders/shippingrate/"


def test_a_missing_rate_leads_to_a_filled_form_and_back(admin_client):
    order_id = make_order(line(tax_rate=None, tax_class="a&b"), country="US", region="CA")
    settle()
    form = Page.open(admin_client, Page.open(admin_client, url_of(order_id)).link("taxrate/add/?"))
    assert form.inputs.items() >= {"country": "US", "region": "CA", "tax_class": "a&b"}.items()
    page = form.submit(rate="101").submit(rate="7.25")
    assert page.url == url_of(order_id)
    assert "Pending" in page.text
    assert "United States California (CA) a&b 7.25%" in Page.open(admin_client, TAX).text


@pytest.mark.parametrize(
    ("url", "typed", "message"),
    [
        (TAX, {"region": "CA", "rate": "5"}, "A region needs a country"),
        (TAX, {"country": "XX", "rate": "5"}, "is not a country"),
        (TAX, {"country": "Germany", "rate": "5"}, "already a rate"),
        (TAX, {"country": "FR", "rate": "-1"}, "greater than or equal to 0"),
        (SHIPPING, {"method": "post", "currency": "JPY", "amount": "1.5"}, "more decimals"),
        (SHIPPING, {"method": "post", "currency": "EUR"}, "required"),
    ],
)
def test_the_api_s_rules_apply(admin_client, url, typed, message):
    TaxRate.objects.create(country="DE", rate=19)
    assert message in Page.open(admin_client, f"{url}add/").submit(typed).text
    assert (TaxRate.objects.count(), ShippingRate.objects.count()) == (1, 0)


def test_a_rate_added_just_after_validation_is_reported(admin_client, monkeypatch):
    TaxRate.objects.create(country="DE", rate=19)
    form = Page.open(admin_client, f"{TAX}add/")
    monkeypatch.setattr(RateForm, "_post_clean", lambda form: _unchecked(form, monkeypatch))
    assert "already a rate" in form.submit(country="DE", rate="7").text


def _unchecked(form, monkeypatch):
    monkeypatch.undo()
    form.instance.country, form.instance.rate = "DE", 7


def test_a_stale_form_does_not_overwrite_a_rate(admin_client):
    rate = TaxRate.objects.create(country="DE", rate=19)
    stale = Page.open(admin_client, f"{TAX}{rate.pk}/change/")
    TaxRate.objects.update(rate=16)
    page = stale.submit(rate="20")
    assert "Someone else set this to 16%" in page.text
    assert TaxRate.objects.get().rate == 16
    page.submit()
    assert TaxRate.objects.get().rate == 20


def test_rates_are_listed_and_found_by_name(admin_client):
    ShippingRate.objects.create(method="post", currency="KWD", country="KW", amount="1.25")
    ShippingRate.objects.create(method="post", currency="EUR")
    text = Page.open(admin_client, f"{SHIPPING}?q=kuwait").text
    assert "Kuwaiti Dinar (KWD) Kuwait KWD 1.250" in text
    assert "Euro (EUR)" not in text
    regions = admin_client.get(f"{LIST}regions/?country=US").json()["regions"]
    assert ["CA", "California (CA)"] in regions
    assert admin_client.get(f"{LIST}regions/?country=XX").json() == {"regions": []}


def test_a_viewer_reads_a_rate_and_cannot_save_it():
    rate = TaxRate.objects.create(country="DE", rate=19)
    viewer, url = client_with("view_taxrate"), f"{TAX}{rate.pk}/change/"
    assert "Germany" in Page.open(viewer, url).text
    assert viewer.post(url, {"rate": "1"}).status_code == 403


def test_a_rate_s_history_has_bulk_writes_and_outlasts_the_rate(admin_client):
    [rate] = ShippingRate.objects.bulk_create(
        [ShippingRate(method="post", currency="EUR", amount=4)]
    )
    for _ in range(2):
        ShippingRate.objects.update(amount="4.9")
    make_order(shipping_method="post", shipping_tax_rate=0)
    question = Page.open(admin_client, f"{SHIPPING}{rate.pk}/delete/")
    assert "will fail 1 open order," in question.text
    question.submit()

    entries = admin_client.get(f"{SHIPPING}{rate.pk}/history/").context["entries"]
    assert [(each.actor, each.action) for each in entries] == [
        ("admin", "deleted"),
        ("SQL or a script", "changed"),
        ("SQL or a script", "added"),
    ]
    assert entries[1].sentences == ["Amount: €4.00 → €4.90"]
