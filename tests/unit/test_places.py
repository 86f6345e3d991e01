import pytest

from orders.places import country_code, region_code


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
