"""Whether an order's totals are current. One that a change has yet to reach is pending."""

from django.db.models import QuerySet

from orders.models import Order
from orders.totals.job import totals_job
from recalc import State
from recalc.watching import is_busy


def in_state(orders: QuerySet[Order], state: State) -> QuerySet[Order]:
    stored = state.where("totals")
    if not is_busy():
        # Without the subqueries, the partial indexes serve these filters.
        return orders.filter(stored)
    if state is State.PENDING:
        return orders.filter(stored | totals_job.outdated())
    return orders.filter(stored & ~totals_job.outdated())
