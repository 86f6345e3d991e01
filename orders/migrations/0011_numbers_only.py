"""Has SQLite refuse text in a number's column, as PostgreSQL does."""

from django.core.management import CommandError
from django.db import migrations, models

CONSTRAINTS = {
    "line": ("line_amounts_are_numbers", "quantity", "unit_price", "discount", "weight_grams"),
    "order": ("order_amounts_are_numbers", "discount_amount", "shipping_amount", "cash_rounding"),
    "shippingrate": ("shipping_amounts_are_numbers", "amount", "per_kg", "free_from"),
}


def name_stored_text(apps, editor):
    """Only its owner knows what 1,500 meant, so nothing is converted."""
    if editor.connection.vendor != "sqlite":
        return
    faults = []
    with editor.connection.cursor() as cursor:
        for model, (_, *columns) in CONSTRAINTS.items():
            for column in columns:
                cursor.execute(
                    f"SELECT id, {column} FROM orders_{model} "
                    f"WHERE typeof({column}) IN ('text', 'blob') ORDER BY id LIMIT 10"
                )
                faults += [f"orders_{model} {pk}: {column} is {text!r}" for pk, text in cursor]
    if faults:
        advice = "These are not numbers. Correct them and any like them with SQL, and migrate again."
        raise CommandError("\n".join([advice, *faults]))


class Migration(migrations.Migration):
    dependencies = [("orders", "0010_metadata")]

    operations = [
        migrations.RunPython(name_stored_text, migrations.RunPython.noop),
        *(
            migrations.AddConstraint(
                model_name=model,
                constraint=models.CheckConstraint(
                    condition=models.Q(**{field: models.F(field) + 0 for field in fields}), name=name
                ),
            )
            for model, (name, *fields) in CONSTRAINTS.items()
        ),
    ]
