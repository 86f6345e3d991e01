import pytest
from iso4217 import Currency

from orders import shipping_places
from orders.places import country_code, region_code, region_names
from orders.pricing.currencies import CURRENCY_PLACES


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (" de ", "DE"),
        ("USA", "US"),
        ("United Kingdom", "GB"),
        ("Russia", "RU"),
        ("Russian Federation", "RU"),
        ("Cote d'Ivoire", "CI"),
        ("TÜRKIYE", "TR"),
        ("Kosovo", "XK"),
        ("", ""),
    ],
)
def test_a_country_is_found_by_code_or_name(text, code):
    assert country_code(text) == code


@pytest.mark.parametrize("text", ["Atlantis", "European Union", "EU"])
def test_what_is_no_country_is_refused(text):
    with pytest.raises(ValueError, match="is not a country"):
        country_code(text)


@pytest.mark.parametrize("text", ["SP", "br-sp", "São Paulo", "sao paulo"])
def test_a_region_is_found_by_code_or_name(text):
    assert region_code("BR", text) == "SP"


def test_a_name_that_two_regions_share_is_refused():
    with pytest.raises(ValueError, match="could be"):
        region_code("AZ", "Lənkəran")


def test_a_postal_abbreviation_becomes_the_iso_code():
    assert [region_code("MX", text) for text in ("df", "Q ROO", "MX-NL")] == ["CMX", "ROO", "NLE"]
    for country in shipping_places.REGION_ALIASES:
        aliases = shipping_places.region_aliases(country)
        assert set(aliases.values()) <= region_names(country).keys()
        assert aliases.keys().isdisjoint(region_names(country))


def test_our_currencies_cover_the_current_iso_list():
    listed = {each.code: each.exponent for each in Currency if each.exponent is not None}
    assert listed.items() <= CURRENCY_PLACES.items()
