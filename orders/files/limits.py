"""The most that a file may hold. `orders.limits` bounds each order and each value."""

from typing import NamedTuple

MEGABYTE = 1000 * 1000


class Sizes(NamedTuple):
    file: int
    # An XLSX file is a zip archive, and a small one can hold a great deal.
    unpacked: int
    advice: str


COMMAND = Sizes(2000 * MEGABYTE, 500 * MEGABYTE, "Split it, or save a workbook as CSV.")
# An upload is checked within one web request.
UPLOAD = Sizes(20 * MEGABYTE, 40 * MEGABYTE, "Use the import_orders command for larger files.")

# A workbook's shared text and styles are held in memory, unlike its rows.
UNPACKED_BESIDE_SHEETS = 100 * MEGABYTE
SHEET_ROWS = 1_048_576
ROW_LENGTH = 1000 * 1000
ROWS_ABOVE_HEADER = 30
LISTED = 100
