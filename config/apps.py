from django.apps import AppConfig


class ProjectConfig(AppConfig):
    name = "config"

    def ready(self) -> None:
        # Makes ours the current Celery app in every process, not only in workers.
        import config.celery
        import config.checks
        import config.database  # noqa: F401
