from django.apps import AppConfig


class RecalcConfig(AppConfig):
    name = "recalc"
    verbose_name = "Recalculation"

    def ready(self) -> None:
        from recalc import checks  # noqa: F401
