from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('orders', '0006_replays'),
    ]

    operations = [
        migrations.AddField(
            model_name='order',
            name='stated_tax',
            field=models.TextField(blank=True, db_default='', default=''),
        ),
    ]
