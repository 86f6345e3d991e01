import csv
import io

import openpyxl
from django.core.management import call_command

from orders.models import Order

HEADER = "reference,currency,sku,quantity,unit_price,tax_rate\n"


def exported(*options):
    output = io.StringIO(newline="")
    call_command("export_orders", *options, stdout=output)
    return output.getvalue()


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
