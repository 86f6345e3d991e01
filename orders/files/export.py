"""Exports orders as CSV or as an XLSX workbook. Neither is held in memory."""

import csv
import io
from collections.abc import Iterator

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from django.utils import timezone

from orders.files import text
from orders.files.columns import HEADER
from orders.files.rows import rows_by_order
from orders.files.xlsx import stream_workbook
from orders.models import Order

PIECE_LENGTH = 64 * 1024
CONTENT_TYPES = {
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "csv": "text/csv; charset=utf-8",
}


def export_response(orders: QuerySet[Order], file_format: str) -> StreamingHttpResponse:
    name = f"orders-{timezone.now():%Y-%m-%d-%H%M%S}.{file_format}"
    return StreamingHttpResponse(
        export_xlsx(orders) if file_format == "xlsx" else export_csv(orders, for_spreadsheet=True),
        content_type=CONTENT_TYPES[file_format],
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )


def export_csv(orders: QuerySet[Order], *, for_spreadsheet: bool = False) -> Iterator[str]:
    piece = io.StringIO()
    if for_spreadsheet:  # without the mark, Excel does not take a file for UTF-8
        piece.write("\N{BYTE ORDER MARK}")
    writer = csv.writer(piece)
    writer.writerow(HEADER)
    for rows in rows_by_order(orders, text.escape_codes if for_spreadsheet else text.escape):
        writer.writerows(rows)
        if piece.tell() >= PIECE_LENGTH:
            yield piece.getvalue()
            piece.seek(0)
            piece.truncate()
    yield piece.getvalue()


def export_xlsx(orders: QuerySet[Order]) -> Iterator[bytes]:
    return stream_workbook(rows_by_order(orders, text.escape_typed))
