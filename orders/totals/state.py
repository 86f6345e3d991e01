"""Whether an order's totals are current. One that a rate change has yet to reach is pending."""

from collections.abc import Iterable

from django.db.models import Exists, OuterRef, Q, QuerySet

from orders.models import Line, Order, RateChange, ShippingRate, Status
from orders.pricing.values import STANDARD_TAX_CLASS
from recalc import State


def awaiting_reprice(changes: Iterable[int] | None = None) -> Q:
    """Matches the orders that a rate change covers and has not reached yet."""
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
    same_method = Q(method__iexact=OuterRef("shipping_method")) | _not_ascii("method")
    covering = RateChange.objects.filter(
        Q(country="") | Q(country=OuterRef("country")),
        Q(region="") | Q(region=OuterRef("region")),
        Q(method="") | Q(same_method, currency=OuterRef("currency")),
        Q(tax_class="") | Exists(taxed_by_table) | shipping_in_class | _not_ascii("tax_class"),
        done_order_id__lt=OuterRef("pk"),
        last_order_id__gte=OuterRef("pk"),
    )
    if changes is not None:
        covering = covering.filter(pk__in=changes)
    return Q(Exists(covering), status=Status.OPEN)


def _not_ascii(name: str) -> Q:
    """A database may not know the other case of such a name, so it is taken to match any."""
    return Q(**{f"{name}__regex": "[^ -~]"})


def in_state(orders: QuerySet[Order], state: State) -> QuerySet[Order]:
    stored = state.where("totals")
    if not RateChange.objects.exists():
        # Without the subquery, the partial indexes serve these filters.
        return orders.filter(stored)
    if state is State.PENDING:
        return orders.filter(stored | awaiting_reprice())
    return orders.filter(stored & ~awaiting_reprice())
