"""Whose failed logins count together. django-axes does the counting."""

from ipaddress import IPv6Address, IPv6Network, ip_address

from django.conf import settings
from django.http import HttpRequest


def client_address(request: HttpRequest) -> str | None:
    peer: str = request.META.get("REMOTE_ADDR", "")
    # Only the last entry is the proxy's own word. A client can write any before it.
    forwarded = request.headers.get("X-Forwarded-For", "").rpartition(",")[2].strip()
    return (_subscriber(forwarded) if settings.SECURE_PROXY_SSL_HEADER else None) or _subscriber(
        peer
    )


def _subscriber(text: str) -> str | None:
    """One IPv6 subscriber has a whole /64 of addresses."""
    try:
        address = ip_address(text)
    except ValueError:
        return None
    if isinstance(address, IPv6Address):
        return str(address.ipv4_mapped or IPv6Network((int(address), 64), strict=False)[0])
    return str(address)
