import click
from django.core.management import BaseCommand

from config.celery import app


class Command(BaseCommand):
    help = "Run `celery -A config ARGUMENTS`, such as `worker` or `flower`, from any directory."

    def run_from_argv(self, argv: list[str]) -> None:
        """Hand the arguments to Celery untouched."""
        try:
            raise SystemExit(app.start(argv[2:]))
        except click.ClickException as error:
            error.show()
            raise SystemExit(error.exit_code) from error
