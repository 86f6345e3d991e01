"""Whether an order's totals are current. One that a rate change has yet to reach is pending."""

from collections.abc import Iterable

from django.db.models import Exists, OuterRef, Q, QuerySet

from orders.models import Line, Order, RateChange, ShippingRate, Status
from orders.pricing.values import STANDARD_TAX_CLASS
from recalc import State


def awaiting_reprice(changes: Iterable[int] | None = None) -> Q:
    """Matches the orders that a rate change covers and has not reached yet."""
    taxed_by_table = Line.objects.filter(
        order=OuterRef(OuterRef("pk")), tax_rate=None, tax_class=OuterRef("tax_class")
    )
    no_own_rate = Order.objects.filter(pk=OuterRef(OuterRef("pk")), shipping_tax_rate=None)
    tariff_in_class = ShippingRate.objects.filter(
        method=OuterRef("shipping_method"), tax_class=OuterRef(OuterRef("tax_class"))
    )
    shipping_in_class = Exists(no_own_rate.filter(Exists(tariff_in_class))) | Q(
        Exists(no_own_rate.filter(shipping_amount__gt=0)), tax_class=STANDARD_TAX_CLASS
    )
    covering = RateChange.objects.filter(
        Q(country="") | Q(country=OuterRef("country")),
        Q(region="") | Q(region=OuterRef("region")),
        Q(method="") | Q(method=OuterRef("shipping_method"), currency=OuterRef("currency")),
        Q(tax_class="") | Exists(taxed_by_table) | shipping_in_class,
        done_order_id__lt=OuterRef("pk"),
        last_order_id__gte=OuterRef("pk"),
    )
    if changes is not None:
        covering = covering.filter(pk__in=changes)
    return Q(Exists(covering), status=Status.OPEN)


def in_state(orders: QuerySet[Order], state: State) -> QuerySet[Order]:
    stored = state.where("totals")
    if not RateChange.objects.exists():
        # Without the subquery, the partial indexes serve these filters.
        return orders.filter(stored)
    if state is State.PENDING:
        return orders.filter(stored | awaiting_reprice())
    return orders.filter(stored & ~awaiting_reprice())
