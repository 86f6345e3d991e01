"""The order desk. Importing a module here registers its pages."""

from orders.admin import (
    site,  # noqa: F401
    webhooks,  # noqa: F401
)
