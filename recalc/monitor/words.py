"""Figures and text as people read them."""

from recalc.monitor.findings import COUNT_LIMIT
from recalc.policy import Policy


def rows(count: int) -> str:
    """Write a count that may have stopped at the limit."""
    return f"{count:,}+" if count >= COUNT_LIMIT else f"{count:,}"


def duration(seconds: float) -> str:
    for unit, size in ("days", 86_400), ("hours", 3600), ("minutes", 60):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit}"
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"


def printable(text: str) -> str:
    """Causes quote users' text, which must not steer a terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def command_line(arguments: str) -> str:
    """A management command, as it is typed in this install."""
    return f"{Policy.configured().command} {arguments}"
