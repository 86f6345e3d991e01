"""The first migration names this module."""

from orders.addresses import validate_url

__all__ = ["validate_url"]
