from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType
from typing import Any

from django.core.management import CommandParser

from recalc.compat.django import reading_the_primary
from recalc.management import subcommands
from recalc.management.base import DatabaseCommand


class Command(DatabaseCommand):
    help = "Shows and steers recalculation."

    def add_arguments(self, parser: CommandParser) -> None:
        choices = parser.add_subparsers(dest="subcommand", required=True)
        for found in iter_modules(subcommands.__path__):
            module = _subcommand(found.name)
            summary = (module.__doc__ or "").partition("\n")[0]
            module.add_arguments(choices.add_parser(found.name, help=summary, description=summary))

    @reading_the_primary()
    def handle(self, *args: Any, subcommand: str, **options: Any) -> None:
        _subcommand(subcommand).handle(self, **options)


def _subcommand(name: str) -> ModuleType:
    return import_module(f"{subcommands.__name__}.{name}")
