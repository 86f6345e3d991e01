from django.apps import AppConfig


class RecalcConfig(AppConfig):
    name = "recalc"
    verbose_name = "Recalculation"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from recalc import checks  # noqa: F401
