"""Remove every trigger, as before removing this app. `migrate` puts them back."""

from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from recalc.engine.install import uninstall


def add_arguments(parser: ArgumentParser) -> None:
    pass


def handle(command: BaseCommand, **_: Any) -> None:
    command.stdout.write(
        f"Triggers removed: {uninstall()}. Writes now go unnoticed, until `migrate` puts the "
        "triggers back and has every row recalculated."
    )
