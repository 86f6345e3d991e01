from django.apps import AppConfig


class OrdersConfig(AppConfig):
    name = "orders"

    def ready(self) -> None:
        # Importing these registers the job and the chores.
        from orders import pruning  # noqa: F401
        from orders.events.webhooks import dispatcher, status  # noqa: F401
        from orders.files import uploads  # noqa: F401
        from orders.totals import job, monitoring, pricing_settings  # noqa: F401
