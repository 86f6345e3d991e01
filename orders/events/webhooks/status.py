"""Each endpoint's backlog and health, for `/metrics`, `recalc status` and the dashboard."""

from collections.abc import Iterator

from orders.events.webhooks.endpoints import backlog
from orders.models import Endpoint
from recalc.monitor import Fact, Finding, Gauge, Link, Trouble, watch


@watch
def webhooks() -> Iterator[Finding]:
    for endpoint in Endpoint.objects.order_by("name"):
        owed, labels = backlog(endpoint), {"endpoint": endpoint.name}
        yield Gauge("orders_webhook_backlog", "Events not delivered yet.", sum(owed), labels)
        yield Gauge(
            "orders_webhook_healthy",
            "0 while an endpoint is failing or disabled.",
            int(endpoint.state == "healthy"),
            labels,
        )
        yield Fact(
            f"Webhook {endpoint.name}", f"{endpoint.state}; {owed}; {endpoint.dropped:,} dropped"
        )
        if endpoint.error:
            yield Trouble(
                f"The webhook endpoint {endpoint.name} is {endpoint.state}. {endpoint.error}",
                "See its delivery log in the admin. Its events wait until they are pruned.",
                links=(
                    Link("The endpoint", "orders_endpoint_change", [endpoint.pk]),
                    Link(
                        "Its failed deliveries, with their orders",
                        "orders_delivery_changelist",
                        query={"endpoint__id__exact": endpoint.pk, "delivered__exact": 0},
                    ),
                ),
            )
