"""Whether an order's totals are current. One that a change has yet to reach is pending."""

from django.db.models import QuerySet

from orders.models import Order, Totals
from orders.totals.job import totals_job
from recalc import State
from recalc.monitor import unrepaired
from recalc.sql import Statement, one_of
from recalc.states import CURRENT
from recalc.watching import is_busy

_findings = Statement(lambda: unrepaired(totals_job.name))


def in_state(orders: QuerySet[Order], state: State) -> QuerySet[Order]:
    stored = state.where("totals")
    if state is not State.PENDING and (ids := drifted_ids()):
        drifted = one_of("pk", ids)
        stored = stored | drifted if state is State.FAILED else stored & ~drifted
    if not is_busy():
        # Without the subqueries, the partial indexes serve these filters.
        return orders.filter(stored)
    if state is State.PENDING:
        return orders.filter(stored | totals_job.outdated())
    return orders.filter(stored & ~totals_job.outdated())


def drifted_ids() -> list[int]:
    """Orders that still have the totals that an audit found wrong. They count as failed."""
    found = {(int(key), generation) for key, generation in _findings()}
    totals = Totals.objects.filter(CURRENT, one_of("pk", [key for key, _ in found]))
    return [key for key, at in totals.values_list("pk", "generation") if (key, at) in found]
