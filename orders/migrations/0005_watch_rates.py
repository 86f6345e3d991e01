import json
from time import time

from django.db import migrations


def as_inbox_change(old):
    """The watch and key under which a trigger would have recorded it."""
    if old.method:
        return "totals orders.shippingrate", json.dumps([old.method, old.currency, old.country])
    if old.tax_class:
        return "totals orders.taxrate", json.dumps([old.country, old.region, old.tax_class])
    return "totals *", ""


def carry_over_rate_changes(apps, schema_editor):
    using = schema_editor.connection.alias
    waiting = apps.get_model("orders", "RateChange").objects.using(using)
    inbox = apps.get_model("recalc", "Change").objects.using(using)
    for watch, key in set(map(as_inbox_change, waiting)):
        inbox.create(watch=watch, key=key, at_ms=int(time() * 1000))


class Migration(migrations.Migration):
    dependencies = [("orders", "0004_reprice_under_new_rules"), ("recalc", "0003_inbox")]

    operations = [
        migrations.RunPython(carry_over_rate_changes, migrations.RunPython.noop),
        migrations.DeleteModel(name="RateChange"),
    ]
