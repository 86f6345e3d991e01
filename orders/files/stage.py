"""Brings each order's rows together on disk, so that memory is flat however they are ordered."""

import marshal
import pickle
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

from orders import limits
from orders.files.problems import Problems
from orders.files.sheets import Sheet
from orders.files.text import unescape

BLOCK_ROWS = 5000
# A chunk is saved in one transaction, for which a live edit may have to wait on SQLite.
CHUNK_ROWS = 4000
CHUNK_ORDERS = 400

# The cells of the layout's fields, in its order, and then the row's number.
StagedRow = tuple[Any, ...]


class Stage:
    def __init__(self) -> None:
        self.row_count = 0
        # With no name, SQLite makes a private temporary file, which is gone when it is closed.
        self._database = sqlite3.connect("")
        self._database.executescript(
            """
            PRAGMA journal_mode = OFF;
            PRAGMA temp_store = FILE;
            CREATE TABLE pieces (identity TEXT, rows BLOB);
            CREATE TABLE kept (chunk BLOB);
            """
        )

    def close(self) -> None:
        self._database.close()

    def fill(self, sheet: Sheet, problems: Problems) -> Iterator[None]:
        """Read the whole sheet, yielding now and then."""
        positions = sheet.layout.positions
        wanted = itemgetter(*positions.values(), -1)
        naming = itemgetter(
            positions["reference"], positions.get("order_key", positions["reference"])
        )
        while True:
            groups: defaultdict[Any, list[StagedRow]] = defaultdict(list)
            for number, row in islice(sheet.rows, BLOCK_ROWS):
                row.append(number)
                groups[naming(row)].append(wanted(row))
            if not groups:
                break
            pieces = []
            for (reference, key), rows in groups.items():
                if identity := _identity(reference, key):
                    pieces.append((identity, marshal.dumps(rows)))
                    self.row_count += len(rows)
                    continue
                for *cells, number in rows:
                    if "".join(map(str, cells)).strip():
                        title = sheet.layout.title("reference")
                        problems.add(number, title, "The order's reference is missing.")
            self._database.executemany("INSERT INTO pieces VALUES (?, ?)", pieces)
            yield
        self._database.execute("CREATE INDEX pieces_by_identity ON pieces (identity)")

    def chunks(self) -> Iterator[list[list[StagedRow]]]:
        """Yield the rows of whole orders, in the order in which the file first names them."""
        pieces = self._database.execute(
            """
            SELECT start, rows
            FROM (SELECT min(rowid) AS start, identity FROM pieces GROUP BY identity)
            JOIN pieces USING (identity) ORDER BY start
            """
        )
        chunk: list[list[StagedRow]] = []
        size = 0
        for _, parts in groupby(pieces, itemgetter(0)):
            rows: list[StagedRow] = []
            for _, part in parts:
                if len(rows) <= limits.MAX_LINES:  # any more would only be refused
                    rows += marshal.loads(part)  # noqa: S302 - written by `fill`
            rows.sort(key=itemgetter(-1))
            chunk.append(rows)
            size += len(rows)
            if size >= CHUNK_ROWS or len(chunk) == CHUNK_ORDERS:
                yield chunk
                chunk, size = [], 0
        if chunk:
            yield chunk

    def cells(self, indexes: list[int]) -> Iterator[Any]:
        """Yield the cells of some columns, less most of the repeats."""
        for chunk in self.chunks():
            yield from {row[index] for rows in chunk for row in rows for index in indexes}

    def keep(self, checked: object) -> None:
        self._database.execute("INSERT INTO kept VALUES (?)", [pickle.dumps(checked)])

    def kept(self) -> Iterator[Any]:
        for (chunk,) in self._database.execute("SELECT chunk FROM kept ORDER BY rowid"):
            yield pickle.loads(chunk)  # noqa: S301 - written by `keep`


def _identity(reference: str | float, key: str | float) -> str:
    if text := unescape(str(reference)):
        return f"reference {text}"
    return f"key {text}" if (text := unescape(str(key))) else ""
