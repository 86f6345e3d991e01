from django.apps import AppConfig


class OrdersConfig(AppConfig):
    name = "orders"

    def ready(self) -> None:
        # Importing these registers the job and the chores.
        from orders import (  # noqa: F401
            monitoring,
            pruning,
            repricing,
            totals,
        )
        from orders.events.webhooks import delivering, watching  # noqa: F401
        from orders.files import uploads  # noqa: F401
