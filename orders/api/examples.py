"""A working body for each operation that takes one, so that "Try it out" works as it stands."""

from typing import Any

BODIES: dict[str, dict[str, Any]] = {
    "create_order": {
        "currency": "EUR",
        "country": "DE",
        "customer": "Corner shop",
        "lines": [{"sku": "MUG", "quantity": "2", "unit_price": "7.50", "tax_rate": "19"}],
    },
    "edit_order": {"discount_percent": "10"},
    "edit_lines": {
        "add": [{"sku": "TEA", "quantity": "0.25", "unit_price": "40.00", "tax_rate": "7"}],
        "update": [],
        "remove": [],
    },
    "apply_edits": {
        "edits": [
            {"order_id": 1, "fields": {"customer": "Corner shop"}},
            {
                "order": {
                    "reference": "A-1002",
                    "currency": "EUR",
                    "lines": [
                        {"sku": "MUG", "quantity": "2", "unit_price": "7.50", "tax_rate": "19"}
                    ],
                }
            },
        ]
    },
    "create_tax_rate": {"country": "DE", "tax_class": "standard", "rate": "19"},
    "edit_tax_rate": {"rate": "19"},
    "create_shipping_rate": {
        "method": "post",
        "currency": "EUR",
        "amount": "4.90",
        "free_from": "50.00",
    },
    "edit_shipping_rate": {"amount": "5.90"},
}
