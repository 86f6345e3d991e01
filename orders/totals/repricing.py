"""Which open orders a change to a rate affects. They read as pending until they are repriced."""

from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet

from orders.models import Line, Order, ShippingRate, Status, TaxRate
from orders.pricing.values import STANDARD_TAX_CLASS
from recalc import Lookup

_IN_COUNTRY = Q(country="") | Q(country=OuterRef("country"))


def _taxed_by(changes: QuerySet[Any]) -> Q:
    # Each of these is a subquery of a change, which is a subquery of an order.
    order = Order.objects.filter(pk=OuterRef(OuterRef("pk")), shipping_tax_rate=None)
    taxed_by_table = Line.objects.filter(
        order=OuterRef(OuterRef("pk")), tax_rate=None, tax_class__iexact=OuterRef("tax_class")
    )
    tariff_in_class = ShippingRate.objects.filter(
        Q(method__iexact=OuterRef("shipping_method")) | _not_ascii("method"),
        tax_class__iexact=OuterRef(OuterRef("tax_class")),
    )
    own_class = Q(shipping_tax_class__iexact=OuterRef("tax_class"))
    # Shipping that has no goods to follow is in the standard class.
    no_goods = order.exclude(shipping_amount=None, shipping_method="").filter(
        ~Exists(Line.objects.filter(order=OuterRef("pk"), discountable=True))
    )
    shipping_in_class = Exists(order.filter(own_class | Exists(tariff_in_class))) | Q(
        Exists(no_goods), tax_class__iexact=STANDARD_TAX_CLASS
    )
    covering = changes.filter(
        _IN_COUNTRY,
        Q(region="") | Q(region=OuterRef("region")),
        Exists(taxed_by_table) | shipping_in_class | _not_ascii("tax_class"),
    )
    return Q(Exists(covering), status=Status.OPEN)


def _shipped_by(changes: QuerySet[Any]) -> Q:
    same_method = Q(method__iexact=OuterRef("shipping_method")) | _not_ascii("method")
    covering = changes.filter(_IN_COUNTRY, same_method, currency=OuterRef("currency"))
    return Q(Exists(covering), status=Status.OPEN)


def _not_ascii(name: str) -> Q:
    """A database may not know the other case of such a name, so it is taken to match any."""
    return Q(**{f"{name}__regex": "[^ -~]"})


RATES = (
    Lookup(TaxRate, TaxRate.scope, _taxed_by),
    Lookup(ShippingRate, ShippingRate.scope, _shipped_by),
)
