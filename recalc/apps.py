from django.apps import AppConfig
from django.db.models.signals import post_migrate, pre_migrate
from django.utils.module_loading import autodiscover_modules


class RecalcConfig(AppConfig):
    name = "recalc"
    verbose_name = "Recalculation"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        # Importing these registers the system checks and the chores.
        from recalc.audit import chores  # noqa: F401
        from recalc.checks import declarations, settings  # noqa: F401
        from recalc.engine import install

        pre_migrate.connect(install.before_migrating, sender=self)
        post_migrate.connect(install.after_migrating, sender=self)
        autodiscover_modules("derived")
