"""The entry point behind both `manage.py` and the installed `order-recalc` command."""

import gc
import os
import sys

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line

from config.startup import adopt_pricing_settings

# These price orders, or say whether their totals are current.
_PRICING_COMMANDS = {"recalc", "import_orders", "export_orders"}


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
    command = sys.argv[1] if len(sys.argv) > 1 and {"-h", "--help"}.isdisjoint(sys.argv) else ""
    try:
        if command in _PRICING_COMMANDS:
            adopt_pricing_settings(unless_workers_run=True)
        execute_from_command_line()
        if command == "migrate" and not {"--plan", "--check"} & {*sys.argv}:
            adopt_pricing_settings(unless_workers_run=True)
    except ImproperlyConfigured as error:
        raise SystemExit(f"Configuration error: {error}") from error
    finally:
        gc.freeze()  # or Python would search all that is imported for cycles as it exits
