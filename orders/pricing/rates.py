"""Look-ups in the tax and shipping tables. Classes, methods and names match in any case."""

from collections.abc import Callable, Iterable, Iterator
from datetime import date
from itertools import chain, filterfalse
from typing import NamedTuple

from orders.pricing.errors import PricingError
from orders.pricing.values import OrderInput, Tax, TaxGroup


class TableRate(NamedTuple):
    country: str
    region: str
    tax_class: str
    rate: int
    name: str = ""
    valid_from: date | None = None


class Tariff(NamedTuple):
    method: str
    currency: str
    country: str
    amount: int
    per_kg: int
    free_from: int | None
    # Empty if shipping is taxed as the goods are.
    tax_class: str


class PricedBy(NamedTuple):
    provider: str
    tax_rounding: str


class Rates:
    """The tables as they stood at one moment. `today` dates the orders that have no `tax_date`."""

    def __init__(
        self,
        tax: Iterable[TableRate] = (),
        shipping: Iterable[Tariff] = (),
        today: date = date.max,
        priced_by: PricedBy | None = None,
    ) -> None:
        self.today = today
        # The recorded settings, as of the same moment.
        self.priced_by = priced_by
        self.shipping_classes: set[str] = set()
        self.has_future_rates = False
        self._tax: dict[tuple[str, str, str], list[TableRate]] = {}
        for rate in tax:
            key = rate.country, rate.region, rate.tax_class.lower()
            self._tax.setdefault(key, []).append(rate)
            self.has_future_rates |= _start(rate) > today
        self._shipping: dict[tuple[str, str, str], dict[str, Tariff]] = {}
        for tariff in shipping:
            key = tariff.method.lower(), tariff.currency, tariff.country
            self._shipping.setdefault(key, {})[tariff.method] = tariff
            self.shipping_classes.add(tariff.tax_class)
        self._found: dict[tuple[str, str, str, date | None], TaxGroup] = {}

    def __eq__(self, other: object) -> bool:
        """A confirm goes ahead only if the rates are still those that it priced by."""
        names = "today", "priced_by", "_tax", "_shipping"
        return all(getattr(self, name) == getattr(other, name, None) for name in names)

    __hash__ = None  # type: ignore[assignment]

    def without(self, is_gone: Callable[[TableRate | Tariff], bool]) -> "Rates":
        tax = chain.from_iterable(self._tax.values())
        shipping = chain.from_iterable(each.values() for each in self._shipping.values())
        return Rates(
            filterfalse(is_gone, tax), filterfalse(is_gone, shipping), self.today, self.priced_by
        )

    def taxes(self, order: OrderInput, tax_class: str, *, for_shipping: bool = False) -> TaxGroup:
        key = order.country, order.region, tax_class, order.tax_date
        group = self._found.get(key)
        if group is None:
            in_force = self._in_force(order, tax_class)
            if not in_force:
                raise _missing_tax_rate(order, tax_class, for_shipping=for_shipping)
            group = self._found[key] = TaxGroup.of(Tax(rate.rate, rate.name) for rate in in_force)
        return group

    def next_change(self, order: OrderInput, tax_classes: Iterable[str]) -> date | None:
        """The first day after today on which a rate for the order's place comes into force."""
        starts = (_start(rate) for name in tax_classes for rate in self._candidates(order, name))
        return min((start for start in starts if start > self.today), default=None)

    def tariff(self, order: OrderInput) -> Tariff:
        method = order.shipping_method
        for country in order.country, "":
            if spellings := self._shipping.get((method.lower(), order.currency, country)):
                return spellings.get(method) or spellings[max(spellings)]
        raise PricingError(
            f'No shipping rate for method "{method}" in {order.currency} '
            f"{_place(order.country)}. Add one, or give the order its own shipping amount.",
            "missing_shipping_rate",
            method=method,
            currency=order.currency,
            country=order.country,
        )

    def _candidates(self, order: OrderInput, tax_class: str) -> Iterator[TableRate]:
        for place in {(order.country, order.region), (order.country, ""), ("", "")}:
            yield from self._tax.get((*place, tax_class.lower()), ())

    def _in_force(self, order: OrderInput, tax_class: str) -> list[TableRate]:
        day = order.tax_date or self.today
        begun = [rate for rate in self._candidates(order, tax_class) if _start(rate) <= day]
        local = [rate for rate in begun if rate.country] or begun
        # The last of each name wins. Stored classes may differ only in case: the order's own
        # spelling then comes before lower case.
        local.sort(
            key=lambda r: (r.region, _start(r), r.tax_class == tax_class, r.tax_class, r.name)
        )
        return list({rate.name.lower(): rate for rate in local}.values())


def _start(rate: TableRate) -> date:
    return rate.valid_from or date.min


def _missing_tax_rate(order: OrderInput, tax_class: str, *, for_shipping: bool) -> PricingError:
    own = "the order its own shipping tax rate" if for_shipping else "each line its own rate"
    fix = "Add one" if order.country else "Set the country, add a rate for everywhere"
    day = f" on {order.tax_date}" if order.tax_date else ""
    return PricingError(
        f'No tax rate for class "{tax_class}" {_place(order.country, order.region)}{day}. '
        f"{fix}, or give {own}.",
        "missing_tax_rate",
        country=order.country,
        region=order.region,
        tax_class=tax_class,
    )


def _place(country: str, region: str = "") -> str:
    if not country:
        return "for an order with no country"
    return f"in {country}-{region}" if region else f"in {country}"
