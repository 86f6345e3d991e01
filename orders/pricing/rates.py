"""Look-ups in the tax and shipping tables. The most specific row wins."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from orders.pricing.errors import PricingError
from orders.pricing.values import OrderInput


class Tariff(NamedTuple):
    amount: int
    per_kg: int
    free_from: int | None
    tax_class: str


@dataclass(frozen=True)
class Rates:
    # By country, region and tax class.
    tax: Mapping[tuple[str, str, str], int] = field(default_factory=dict)
    # By method, currency and country.
    shipping: Mapping[tuple[str, str, str], Tariff] = field(default_factory=dict)

    def tax_rate(self, order: OrderInput, tax_class: str, *, for_shipping: bool = False) -> int:
        for country, region in (order.country, order.region), (order.country, ""), ("", ""):
            rate = self.tax.get((country, region, tax_class))
            if rate is not None:
                return rate
        own = "the order its own shipping tax rate" if for_shipping else "each line its own rate"
        fix = "Add one" if order.country else "Set the country, add a rate for everywhere"
        raise PricingError(
            f'No tax rate for class "{tax_class}" {_place(order.country, order.region)}. '
            f"{fix}, or give {own}.",
            "missing_tax_rate",
            country=order.country,
            region=order.region,
            tax_class=tax_class,
        )

    def tariff(self, order: OrderInput) -> Tariff:
        for country in order.country, "":
            tariff = self.shipping.get((order.shipping_method, order.currency, country))
            if tariff is not None:
                return tariff
        raise PricingError(
            f'No shipping rate for method "{order.shipping_method}" in {order.currency} '
            f"{_place(order.country)}. Add one, or give the order its own shipping amount.",
            "missing_shipping_rate",
            method=order.shipping_method,
            currency=order.currency,
            country=order.country,
        )


def _place(country: str, region: str = "") -> str:
    if not country:
        return "for an order with no country"
    return f"in {country}-{region}" if region else f"in {country}"
