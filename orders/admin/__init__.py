"""The order desk. Importing a module here registers its pages."""

from orders.admin import (  # noqa: F401
    deliveries,
    orders,
    rates,
    tokens,
    users,
    webhooks,
)
