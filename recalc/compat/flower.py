"""Flower has no hook between reading its options and opening its port."""

from collections.abc import Callable
from typing import Any

import click
from celery import signals


def before_flower_listens(adjust: Callable[[Any], None]) -> None:
    """Have `adjust` called with Flower's options, however they were given.

    Flower imports the app's tasks after it has read its options and before it opens its port.
    """

    def on_import(**_: Any) -> None:
        command = click.get_current_context(silent=True)
        if command is not None and command.info_name == "flower":
            from flower.options import options

            adjust(options)

    signals.import_modules.connect(on_import, weak=False)
