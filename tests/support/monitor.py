"""Reads the metrics and the status as their users do."""

import json
from io import StringIO

from django.core.management import CommandError, call_command
from prometheus_client.parser import text_string_to_metric_families

from recalc.monitor.metrics import render
from recalc.monitor.overview import look
from recalc.testing import settle
from tests.support.orders import line, make_order


def samples(text=None):
    """Map each sample's name, followed by the values of its labels but the job's, to its value."""
    families = text_string_to_metric_families(render(look()).decode() if text is None else text)
    return {
        " ".join([name, *(v for k, v in labels.items() if k != "recalc_job")]): value
        for family in families
        for name, labels, value, *_ in family.samples
    }


def recalc(*arguments):
    """Run `manage.py recalc`. Returns its output, and its error or `None`."""
    output = StringIO()
    try:
        call_command("recalc", *arguments, stdout=output)
    except CommandError as error:
        return output.getvalue(), str(error)
    return output.getvalue(), None


def status():
    return json.loads(recalc("status", "--json")[0])


def park(tax_class="standard", country="DE"):
    order_id = make_order(line(tax_rate=None, tax_class=tax_class), country=country)
    settle()
    return order_id
