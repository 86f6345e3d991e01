import csv
import io
from pathlib import Path

import openpyxl
from django.core.management import call_command
from django.db import connection

from orders.files.export import export_xlsx
from orders.models import Order
from orders.totals.job import totals_job

HEADER = "reference,currency,sku,quantity,unit_price,tax_rate\n"
SAMPLES = Path(__file__).parent / "samples"


def sample(name):
    return (SAMPLES / f"{name}.csv").read_text(encoding="utf-8")


def exported(*options):
    output = io.StringIO(newline="")
    call_command("export_orders", *options, stdout=output)
    return output.getvalue()


def exported_workbook():
    return b"".join(export_xlsx(Order.objects.all()))


def cells_of(content):
    """The rows of a workbook's first sheet."""
    header, *rows = openpyxl.load_workbook(io.BytesIO(content)).worksheets[0].values
    return [dict(zip(header, row, strict=True)) for row in rows]


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def order(reference):
    return Order.objects.get(reference=reference)


def lines_of(reference, *names):
    lines = order(reference).lines.order_by("id")
    return list(lines.values_list(*names, flat=len(names) == 1))


def workbook(formats=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cell, number_format in (formats or {}).items():
            sheet[cell].number_format = number_format
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def forget_orders():
    with totals_job.unwatched(), connection.cursor() as cursor:
        for table in "line", "totals", "importkey", "order":
            cursor.execute(f"DELETE FROM orders_{table}")
