"""An order's totals as the pages show them: never a figure without its state."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from orders.admin import fields, formats
from orders.models import ShippingRate, Status, TaxRate
from orders.models.rates import Rate
from orders.queries.damage import DRIFTED
from recalc import State

_STATE_NAMES = {State.CURRENT: "Current", State.PENDING: "Pending", State.FAILED: "Failed"}
_MISSING_RATES: dict[str, type[Rate]] = {
    "missing_tax_rate": TaxRate,
    "missing_shipping_rate": ShippingRate,
}


@dataclass(frozen=True)
class Remedy:
    text: str
    url: str = ""


class Summary:
    def __init__(self, order: Any) -> None:
        """`order` comes from `lookups.with_totals`."""
        self.order = order
        self.totals = order.totals
        self.state = State(order.totals_state)
        self.is_open = order.status == Status.OPEN

    @property
    def total(self) -> str:
        return self._money(self.totals.total)

    @property
    def error(self) -> str:
        return fields.in_words(self.totals.error)

    @property
    def rounding(self) -> str:
        return self._money(self.totals.rounding) if self.totals.rounding else ""

    @property
    def goods(self) -> str:
        """What a failure found out before it failed."""
        known = self.totals.error_details or {}
        if "subtotal" not in known:
            return ""
        subtotal, discount = (Decimal(known[name]) for name in ("subtotal", "discount"))
        less = f", with a discount of {formats.price(discount, known['currency'])}" * bool(discount)
        return f"The subtotal is {formats.price(subtotal, known['currency'])}{less}."

    @property
    def drifted(self) -> bool:
        return bool(self.totals.error_code == DRIFTED)

    @property
    def retrying(self) -> bool:
        return self.state is State.PENDING and self.totals.error_code == "transient"

    def badge(self) -> str:
        name = "Retrying" if self.retrying else _STATE_NAMES[self.state]
        if self.state is State.CURRENT and not self.is_open:
            name = "Final"
        elif self.drifted:
            name = "Drifted"
        cause = self.error if self.retrying or self.state is State.FAILED else ""
        return format_html('<span class="badge {}" title="{}">{}</span>', self.state, cause, name)

    def figure(self) -> str:
        return format_html('<span class="figure {}">{}</span>', self.state, self.total)

    def rows(self) -> list[tuple[str, str]]:
        totals = self.totals
        rows = [("Subtotal", totals.subtotal)]
        if totals.discount:
            rows.append(("Discount", -totals.discount))
        rows += [("Shipping", totals.shipping), (self._tax_label(), totals.tax)]
        return [(label, self._money(amount)) for label, amount in rows]

    def taxes(self) -> list[dict[str, Any]]:
        return [
            row
            | {name: self._money(row[name]) for name in ("taxable", "tax")}
            | {"reason": row.get("reason", "").replace("_", " ")}
            for row in self.totals.tax_by_rate or ()
        ]

    def included_tax_removed(self) -> str:
        """What an exempt order is spared when its prices include tax."""
        gap = self._gross() - (self.totals.total or 0)
        return self._money(-gap) if gap and not self.totals.tax else ""

    def remedy(self, request: HttpRequest) -> Remedy | None:
        if self.state is not State.FAILED or not self.is_open:
            return None
        code, page = self.totals.error_code, order_url(self.order.pk)
        if model := _MISSING_RATES.get(code):
            kind = model._meta.model_name
            rate = code.removeprefix("missing_").replace("_", " ")
            if not request.user.has_perm(f"orders.add_{kind}"):
                return Remedy(f"Ask someone who may add a {rate}.")
            details = self.totals.error_details or {}
            scope = {name: details[name] for name in model.scope if name in details}
            query = urlencode({**scope, "order": self.order.pk})
            return Remedy(f"Add this {rate}", f"{reverse(f'admin:orders_{kind}_add')}?{query}")
        if code == "missing_weight":
            return Remedy("Show the lines with no weight", f"{page}?unweighed=1#lines")
        if code in {DRIFTED, "unreadable"}:
            return None
        return Remedy("Correct the order and save it, or retry if the cause has gone.")

    def _tax_label(self) -> str:
        # From the figures themselves, as the order's own setting may be newer than they are.
        included = self.totals.tax and self.totals.total == self._gross()
        return "Tax (included)" if included else "Tax"

    def _gross(self) -> int:
        totals = self.totals
        goods = (totals.subtotal or 0) - (totals.discount or 0)
        return int(goods + (totals.shipping or 0) + totals.rounding)

    def _money(self, minor_units: int | None) -> str:
        return formats.money(minor_units, self.totals.currency)


def order_url(order_id: int) -> str:
    return reverse("admin:orders_order_change", args=[order_id])
