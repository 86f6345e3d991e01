"""The address check alone: nothing here opens a connection or looks a name up."""

import pytest
from django.core.exceptions import ValidationError

from orders.addresses import is_public, validate_url


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "127.9.9.9", "0.0.0.0", "10.0.0.1", "172.16.0.1", "192.168.1.1"),
        *("169.254.1.1", "100.64.0.1", "192.0.0.192", "198.18.0.1", "224.0.0.1", "255.255.255.255"),
        *("::", "::1", "fe80::1", "fe80::1%eth0", "fd00::1", "fec0::1", "ff0e::1", "2001::1"),
        *("::ffff:127.0.0.1", "::10.0.0.1", "64:ff9b::10.0.0.1", "64:ff9b:1::1", "2002:a00:1::"),
    ],
)
def test_these_are_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize(
    "address", ["93.184.216.34", "172.32.0.1", "2606:2800:220:1::1", "64:ff9b::93.184.216.34"]
)
def test_these_are_public(address):
    assert is_public(address)


@pytest.mark.parametrize(
    "url",
    [
        *("", "example.com", "ftp://example.com", "file:///tmp/x", "https://", "http://[::1"),
        *("https://example.com:99999", "https://example.com/a b", "https://example.com/\r\nX: y"),
        *("http://10.0.0.1/", "http://[::1]:8080/", "http://LOCALHOST/"),
    ],
)
def test_these_urls_are_refused(url):
    with pytest.raises(ValidationError):
        validate_url(url)


@pytest.mark.parametrize(
    "url", ["https://example.com/a?b=c", "http://mailer:8080", "https://bü.de"]
)
def test_a_name_is_left_to_be_checked_on_connecting(url):
    assert validate_url(url) is None
