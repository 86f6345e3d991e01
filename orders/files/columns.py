"""The columns of our own export, which are also the names that an import knows."""

from orders.models import Line, Order
from orders.models.orders import LINE_FIELDS, ORDER_FIELDS
from orders.queries.present import FIGURES

# Where an order and a line have a field of the same name, one of them takes a prefix.
FIGURE_COLUMNS = {
    name: "order_discount" if name == "discount" else name for name in (*FIGURES, "rounding")
}
LINE_COLUMNS = {name: f"line_{name}" if name in ORDER_FIELDS else name for name in LINE_FIELDS}

MODEL_FIELDS = {
    **{name: Order._meta.get_field(name) for name in ("id", "created_at", *ORDER_FIELDS)},
    **{column: Line._meta.get_field(name) for name, column in LINE_COLUMNS.items()},
}

# Every export starts with these. Later columns follow, as programs may count on their places.
FIRST_COLUMNS = (
    *("reference", "status", "state", "customer", "currency", "country", "region", "postal_code"),
    *("prices_include_tax", "tax_exempt", "discount_percent", "discount_amount"),
    *("shipping_method", "shipping_amount", "shipping_tax_rate"),
    *("sku", "description", "quantity", "unit_price", "discount", "weight_grams"),
    *("tax_class", "tax_rate", "amount"),
    *("subtotal", "order_discount", "shipping", "tax", "total", "tax_by_rate"),
    *("error", "order_key"),
)
HEADER = tuple(
    dict.fromkeys(
        (
            *(*FIRST_COLUMNS, "id", "created_at"),
            *(*ORDER_FIELDS, *LINE_COLUMNS.values(), *FIGURE_COLUMNS.values()),
        )
    )
)
# An import has no use for these.
NOT_IMPORTED = {"state", "amount", "error", "id", "created_at"}

_REQUIRED = ("reference", "currency", "quantity", "unit_price")
# As the admin's page lists them.
KNOWN_COLUMNS = {
    "Required": _REQUIRED,
    "Of the order": [
        name for name in (*ORDER_FIELDS, "status") if name not in {*_REQUIRED, "stated_tax"}
    ],
    "Of the line": [name for name in LINE_COLUMNS.values() if name not in _REQUIRED],
    "Totals to compare with": list(FIGURE_COLUMNS.values()),
}
