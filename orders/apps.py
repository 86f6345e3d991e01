from django.apps import AppConfig
from django.db.models.signals import post_migrate, pre_migrate


class OrdersConfig(AppConfig):
    name = "orders"

    def ready(self) -> None:
        # Importing these registers the job and the chores.
        from orders import pruning  # noqa: F401
        from orders.events.webhooks import dispatcher, status  # noqa: F401
        from orders.files import uploads  # noqa: F401
        from orders.totals import job, monitoring, pricing_settings, rate_history  # noqa: F401

        pre_migrate.connect(rate_history.before_migrating, sender=self)
        post_migrate.connect(rate_history.after_migrating, sender=self)
