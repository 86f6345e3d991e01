"""Keeps webhooks on the public internet, so that an endpoint is no way into our own network."""

import errno
import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any

from django.core.exceptions import ValidationError
from yarl import URL

from orders.conf import OrdersSettings

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Some Python versions take these for global. The last is the host of every Azure machine.
_NOT_PUBLIC = [ip_network(block) for block in ("192.0.0.0/24", "3fff::/20", "168.63.129.16/32")]


def is_public(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        if inner := address.ipv4_mapped or address.sixtofour or translated:
            return is_public(str(inner))
        if address not in _GLOBAL_UNICAST:
            return False
    listed = any(address in block for block in _NOT_PUBLIC)
    return address.is_global and not address.is_multicast and not listed


def open_socket(address_info: tuple[Any, ...]) -> socket.socket:
    """Called with the very address about to be connected to, whatever name led to it."""
    family, kind, protocol, _, (address, *_) = address_info
    if refusal := _refusal(address):
        raise OSError(errno.EACCES, refusal)
    return socket.socket(family, kind, protocol)


def validate_url(text: str) -> None:
    """Catch early what can be told without looking a name up."""
    try:
        url = URL(text)
        host = url.host if url.scheme in {"http", "https"} and url.port else None
    except ValueError:
        host = None
    if not host or any(character.isspace() for character in text):
        raise ValidationError("Enter a URL such as https://example.com/webhooks.")
    with suppress(ValueError):  # a name, and not an address
        if refusal := _refusal("127.0.0.1" if host == "localhost" else host):
            raise ValidationError(refusal)


def _refusal(address: str) -> str | None:
    if OrdersSettings.configured().webhooks_allow_private or is_public(address):
        return None
    return f"{address} is not a public address. Set ORDERS_WEBHOOKS_ALLOW_PRIVATE=true to allow it."
