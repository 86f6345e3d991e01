from django.apps import AppConfig


class RecalcConfig(AppConfig):
    name = "recalc"
    verbose_name = "Recalculation"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        # Importing these registers the system checks and the chores.
        from recalc.audit import chores  # noqa: F401
        from recalc.checks import models, settings  # noqa: F401
