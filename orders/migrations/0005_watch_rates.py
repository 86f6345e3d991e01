from time import time

from django.db import migrations


def carry_over_rate_changes(apps, schema_editor):
    """A change under this name in the inbox reprices every open order."""
    using = schema_editor.connection.alias
    if apps.get_model("orders", "RateChange").objects.using(using).exists():
        changes = apps.get_model("recalc", "Change").objects.using(using)
        changes.create(watch="totals *", key="", at_ms=int(time() * 1000))


class Migration(migrations.Migration):
    dependencies = [("orders", "0004_reprice_under_new_rules"), ("recalc", "0003_inbox")]

    operations = [
        migrations.RunPython(carry_over_rate_changes, migrations.RunPython.noop),
        migrations.DeleteModel(name="RateChange"),
    ]
