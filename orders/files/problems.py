"""What is wrong with a file, by row and column."""

from dataclasses import dataclass, field
from typing import NoReturn

from orders.files import limits

ROWS_LISTED = 5
QUOTED_LENGTH = 60


@dataclass
class Problem:
    """One fault, however many rows have it. Rows are numbered as a spreadsheet shows them."""

    message: str
    column: str = ""
    rows: list[int] = field(default_factory=list)
    more_rows: int = 0

    @property
    def where(self) -> str:
        more = f" and {self.more_rows:,} more" if self.more_rows else ""
        return ", ".join(map(str, self.rows)) + more

    def __str__(self) -> str:
        if not self.rows:
            return self.message
        rows = "Rows" if len(self.rows) > 1 else "Row"
        column = f", column {self.column}" if self.column else ""
        return f"{rows} {self.where}{column}: {self.message}"


class FileRefusedError(Exception):
    def __init__(self, *problems: Problem | str) -> None:
        self.problems = [Problem(item) if isinstance(item, str) else item for item in problems]
        super().__init__("\n".join(map(str, self.problems)))


class Problems:
    """Collects faults, so that one run shows many, and stops the run once the list is full."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, str], Problem] = {}

    def add(self, row: int, column: str, message: str) -> None:
        if (column, message) not in self._found and len(self._found) == limits.LISTED:
            self.stop(f"The check stopped after {limits.LISTED} errors. There are more.")
        problem = self._found.setdefault((column, message), Problem(message, column))
        if len(problem.rows) < ROWS_LISTED:
            problem.rows = sorted([*problem.rows, row])
        else:
            problem.more_rows += 1

    def raise_any(self) -> None:
        if self._found:
            self.stop()

    def stop(self, *last: Problem | str) -> NoReturn:
        raise FileRefusedError(*sorted(self._found.values(), key=lambda item: item.rows), *last)


def quoted(value: object) -> str:
    """Show a cell in a message: short, and with nothing in it that a terminal would act on."""
    text = str(value)
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[:QUOTED_LENGTH])
    return f'"{shown}..."' if len(text) > QUOTED_LENGTH else f'"{shown}"'
