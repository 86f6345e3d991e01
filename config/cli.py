"""The entry point behind both `manage.py` and the installed `order-recalc` command."""

import os

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
    try:
        execute_from_command_line()
    except ImproperlyConfigured as error:
        raise SystemExit(f"Configuration error: {error}") from error
