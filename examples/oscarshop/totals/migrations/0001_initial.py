import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('basket', '0012_line_code'),
    ]

    operations = [
        migrations.CreateModel(
            name='BasketTotal',
            fields=[
                ('generation', models.BigIntegerField(default=1, editable=False)),
                ('settled_generation', models.BigIntegerField(default=0, editable=False)),
                ('changed_generation', models.BigIntegerField(default=0, editable=False)),
                ('parked_generation', models.BigIntegerField(default=0, editable=False)),
                ('frozen', models.BooleanField(default=False, editable=False)),
                ('lane', models.SmallIntegerField(default=0, editable=False)),
                ('stale_since_ms', models.BigIntegerField(default=0, editable=False)),
                ('not_before_ms', models.BigIntegerField(default=0, editable=False)),
                ('attempts', models.IntegerField(default=0, editable=False)),
                ('crashes', models.IntegerField(default=0, editable=False)),
                ('error', models.TextField(default='', editable=False)),
                ('error_code', models.CharField(default='', editable=False, max_length=64)),
                ('error_details', models.JSONField(editable=False, null=True)),
                ('basket', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='stored', serialize=False, to='basket.basket')),
                ('total', models.DecimalField(decimal_places=2, max_digits=12, null=True)),
            ],
            options={
                'abstract': False,
                'indexes': [models.Index(condition=models.Q(('generation__gt', models.F('settled_generation')), ('frozen', False), ('generation__gt', models.F('parked_generation'))), fields=['lane', 'not_before_ms', 'basket'], name='totals_baskettotal_stale'), models.Index(condition=models.Q(('generation', models.F('parked_generation'))), fields=['basket'], name='totals_baskettotal_parked')],
            },
        ),
    ]
