import django.core.validators
import django.db.models.deletion
import django.db.models.functions.datetime
import orders.events.webhooks.addresses
import orders.models.webhooks
import uuid
from decimal import Decimal
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Endpoint',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=200, unique=True)),
                ('url', models.CharField(max_length=2000, validators=[orders.events.webhooks.addresses.validate_url], verbose_name='URL')),
                ('secret', models.CharField(default=orders.models.webhooks.new_secret, max_length=100, validators=[orders.models.webhooks.validate_secret])),
                ('event_types', models.JSONField(blank=True, default=list)),
                ('enabled', models.BooleanField(default=True)),
                ('sent_sequence', models.BigIntegerField(editable=False)),
                ('lease', models.UUIDField(editable=False, null=True)),
                ('not_before_ms', models.BigIntegerField(default=0, editable=False)),
                ('failures', models.IntegerField(default=0, editable=False)),
                ('error', models.TextField(default='', editable=False)),
                ('dropped', models.BigIntegerField(default=0, editable=False)),
            ],
            options={
                'verbose_name': 'webhook endpoint',
            },
        ),
        migrations.CreateModel(
            name='Feed',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('pruned_sequence', models.BigIntegerField(default=0)),
                ('pruned_uuid', models.UUIDField(default=uuid.UUID('00000000-0000-0000-0000-000000000000'))),
            ],
            options={
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='Order',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('reference', models.CharField(blank=True, max_length=64, null=True, unique=True)),
                ('customer', models.CharField(blank=True, max_length=200)),
                ('status', models.CharField(choices=[('open', 'Open'), ('confirmed', 'Confirmed'), ('cancelled', 'Cancelled')], db_default='open', default='open', editable=False, max_length=9)),
                ('currency', models.CharField(max_length=3)),
                ('country', models.CharField(blank=True, max_length=2)),
                ('region', models.CharField(blank=True, max_length=3)),
                ('postal_code', models.CharField(blank=True, max_length=20)),
                ('prices_include_tax', models.BooleanField(default=False)),
                ('tax_exempt', models.BooleanField(default=False)),
                ('discount_percent', models.DecimalField(blank=True, decimal_places=4, max_digits=7, null=True, validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(100)])),
                ('discount_amount', models.DecimalField(blank=True, decimal_places=4, max_digits=14, null=True, validators=[django.core.validators.MinValueValidator(0)])),
                ('shipping_method', models.CharField(blank=True, max_length=64)),
                ('shipping_amount', models.DecimalField(blank=True, decimal_places=4, max_digits=14, null=True, validators=[django.core.validators.MinValueValidator(0)])),
                ('shipping_tax_rate', models.DecimalField(blank=True, decimal_places=4, max_digits=7, null=True, validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(100)])),
                ('created_at', models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False)),
            ],
            options={
                'abstract': False,
                'base_manager_name': 'objects',
            },
        ),
        migrations.CreateModel(
            name='Line',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('sku', models.CharField(blank=True, max_length=64, verbose_name='SKU')),
                ('description', models.CharField(blank=True, max_length=1000)),
                ('quantity', models.DecimalField(decimal_places=4, max_digits=13)),
                ('unit_price', models.DecimalField(decimal_places=6, max_digits=15)),
                ('discount', models.DecimalField(blank=True, decimal_places=4, default=Decimal('0'), max_digits=14, validators=[django.core.validators.MinValueValidator(0)])),
                ('weight_grams', models.PositiveIntegerField(blank=True, null=True, validators=[django.core.validators.MaxValueValidator(1000000000)])),
                ('tax_class', models.CharField(default='standard', max_length=64)),
                ('tax_rate', models.DecimalField(blank=True, decimal_places=4, max_digits=7, null=True, validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(100)])),
            ],
            options={
                'abstract': False,
                'base_manager_name': 'objects',
            },
        ),
        migrations.CreateModel(
            name='RateChange',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('country', models.CharField(blank=True, max_length=2)),
                ('region', models.CharField(blank=True, max_length=3)),
                ('tax_class', models.CharField(blank=True, max_length=64)),
                ('method', models.CharField(blank=True, max_length=64)),
                ('currency', models.CharField(blank=True, max_length=3)),
                ('done_order_id', models.BigIntegerField(default=0)),
                ('last_order_id', models.BigIntegerField(default=9223372036854775807)),
            ],
            options={
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='Retry',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('sequence', models.BigIntegerField()),
                ('attempts', models.IntegerField(default=0)),
                ('due_ms', models.BigIntegerField(default=0)),
                ('unavailable', models.BooleanField(default=False)),
            ],
            options={
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='ShippingRate',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('country', models.CharField(blank=True, max_length=2)),
                ('tax_class', models.CharField(default='standard', max_length=64)),
                ('method', models.CharField(max_length=64)),
                ('currency', models.CharField(max_length=3)),
                ('amount', models.DecimalField(decimal_places=4, default=Decimal('0'), max_digits=14, validators=[django.core.validators.MinValueValidator(0)])),
                ('per_kg', models.DecimalField(decimal_places=4, default=Decimal('0'), max_digits=14, validators=[django.core.validators.MinValueValidator(0)])),
                ('free_from', models.DecimalField(blank=True, decimal_places=4, max_digits=14, null=True, validators=[django.core.validators.MinValueValidator(0)])),
            ],
        ),
        migrations.CreateModel(
            name='TaxRate',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('country', models.CharField(blank=True, max_length=2)),
                ('tax_class', models.CharField(default='standard', max_length=64)),
                ('region', models.CharField(blank=True, max_length=3)),
                ('rate', models.DecimalField(decimal_places=4, max_digits=7, validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(100)])),
            ],
        ),
        migrations.CreateModel(
            name='Token',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(help_text='Shown in the history of the orders that it edits.', max_length=64)),
                ('read_only', models.BooleanField(default=False)),
                ('digest', models.CharField(editable=False, max_length=64, unique=True)),
                ('hint', models.CharField(editable=False, max_length=8, verbose_name='starts with')),
                ('created_at', models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False)),
                ('revoked_at', models.DateTimeField(editable=False, null=True)),
            ],
            options={
                'verbose_name': 'API token',
            },
        ),
        migrations.CreateModel(
            name='Upload',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ('name', models.CharField(max_length=255)),
                ('created_at', models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ('content', models.BinaryField()),
            ],
            options={
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='Change',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('order_id', models.BigIntegerField()),
                ('generation', models.BigIntegerField()),
                ('actor', models.CharField(max_length=200)),
                ('action', models.CharField(max_length=20)),
                ('details', models.JSONField()),
                ('lines_after', models.IntegerField(null=True)),
                ('at', models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
            ],
            options={
                'default_permissions': (),
                'indexes': [models.Index(fields=['order_id', 'generation'], name='change_by_order')],
            },
        ),
        migrations.CreateModel(
            name='Delivery',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('event_id', models.UUIDField(verbose_name='event id')),
                ('sequence', models.BigIntegerField(null=True)),
                ('order_id', models.BigIntegerField(null=True, verbose_name='order')),
                ('type', models.CharField(max_length=20)),
                ('attempt', models.IntegerField()),
                ('delivered', models.BooleanField()),
                ('status', models.IntegerField(null=True)),
                ('response', models.TextField()),
                ('duration_ms', models.IntegerField(verbose_name='duration (ms)')),
                ('at', models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ('endpoint', models.ForeignKey(db_constraint=False, db_index=False, on_delete=django.db.models.deletion.DO_NOTHING, to='orders.endpoint')),
            ],
            options={
                'verbose_name': 'webhook delivery',
                'verbose_name_plural': 'webhook deliveries',
                'default_permissions': ('view',),
            },
        ),
        migrations.CreateModel(
            name='Event',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('currency', models.CharField(default='', max_length=3)),
                ('subtotal', models.BigIntegerField(null=True)),
                ('discount', models.BigIntegerField(null=True)),
                ('shipping', models.BigIntegerField(null=True)),
                ('tax', models.BigIntegerField(null=True)),
                ('total', models.BigIntegerField(null=True)),
                ('tax_by_rate', models.JSONField(null=True)),
                ('uuid', models.UUIDField()),
                ('sequence', models.BigIntegerField(null=True)),
                ('type', models.CharField(choices=[('order.priced', 'Priced'), ('order.failed', 'Failed'), ('order.confirmed', 'Confirmed'), ('order.cancelled', 'Cancelled'), ('order.deleted', 'Deleted')], max_length=20)),
                ('order_id', models.BigIntegerField()),
                ('reference', models.CharField(max_length=64, null=True)),
                ('status', models.CharField(max_length=9)),
                ('generation', models.BigIntegerField()),
                ('settled_generation', models.BigIntegerField()),
                ('parked_generation', models.BigIntegerField()),
                ('error', models.TextField()),
                ('created_at', models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
            ],
            options={
                'default_permissions': ('view',),
                'indexes': [models.Index(condition=models.Q(('sequence', None)), fields=['id'], name='event_unnumbered')],
                'constraints': [models.UniqueConstraint(condition=models.Q(('sequence__isnull', False)), fields=('sequence',), name='event_sequence')],
            },
        ),
        migrations.CreateModel(
            name='IdempotencyRecord',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('caller_id', models.BigIntegerField()),
                ('key', models.CharField(max_length=255)),
                ('fingerprint', models.CharField(max_length=64)),
                ('status', models.SmallIntegerField()),
                ('headers', models.JSONField()),
                ('body', models.TextField()),
                ('created_at', models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), db_index=True)),
            ],
            options={
                'default_permissions': (),
                'constraints': [models.UniqueConstraint(fields=('caller_id', 'key'), name='one_answer_per_key')],
            },
        ),
        migrations.CreateModel(
            name='ImportKey',
            fields=[
                ('order', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='import_key', serialize=False, to='orders.order')),
                ('key', models.CharField(max_length=64, unique=True)),
            ],
            options={
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='Sample',
            fields=[
                ('order', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='sample', serialize=False, to='orders.order')),
                ('reference', models.CharField(max_length=64)),
            ],
            options={
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='Totals',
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
                ('currency', models.CharField(default='', max_length=3)),
                ('subtotal', models.BigIntegerField(null=True)),
                ('discount', models.BigIntegerField(null=True)),
                ('shipping', models.BigIntegerField(null=True)),
                ('tax', models.BigIntegerField(null=True)),
                ('total', models.BigIntegerField(null=True)),
                ('tax_by_rate', models.JSONField(null=True)),
                ('order', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='totals', serialize=False, to='orders.order')),
                ('memo', models.JSONField(null=True)),
            ],
            options={
                'verbose_name_plural': 'totals',
                'default_permissions': (),
            },
        ),
        migrations.AddIndex(
            model_name='order',
            index=models.Index(fields=['status', 'id'], name='order_by_status'),
        ),
        migrations.AddConstraint(
            model_name='order',
            constraint=models.CheckConstraint(condition=models.Q(('discount_percent__range', (0, 100))), name='order_discount_percent', violation_error_message='A percentage must be between 0 and 100.'),
        ),
        migrations.AddConstraint(
            model_name='order',
            constraint=models.CheckConstraint(condition=models.Q(('shipping_tax_rate__range', (0, 100))), name='order_shipping_tax_rate', violation_error_message='A percentage must be between 0 and 100.'),
        ),
        migrations.AddConstraint(
            model_name='order',
            constraint=models.CheckConstraint(condition=models.Q(('discount_percent', None), ('discount_amount', None), _connector='OR'), name='order_one_discount', violation_error_message='Give the discount as a percentage or an amount, not both.'),
        ),
        migrations.AddField(
            model_name='line',
            name='order',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='lines', to='orders.order'),
        ),
        migrations.AddField(
            model_name='retry',
            name='endpoint',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to='orders.endpoint'),
        ),
        migrations.AddConstraint(
            model_name='shippingrate',
            constraint=models.UniqueConstraint(fields=('method', 'currency', 'country'), name='one_shipping_rate'),
        ),
        migrations.AddConstraint(
            model_name='shippingrate',
            constraint=models.CheckConstraint(condition=models.Q(('per_kg__gte', 0)), name='shipping_rate_per_kg'),
        ),
        migrations.AddConstraint(
            model_name='taxrate',
            constraint=models.UniqueConstraint(fields=('country', 'region', 'tax_class'), name='one_tax_rate'),
        ),
        migrations.AddConstraint(
            model_name='taxrate',
            constraint=models.CheckConstraint(condition=models.Q(('rate__range', (0, 100))), name='tax_rate_percent', violation_error_message='A percentage must be between 0 and 100.'),
        ),
        migrations.AddField(
            model_name='token',
            name='user',
            field=models.ForeignKey(help_text='The token can do what this user may do, for as long as the user is active.', on_delete=django.db.models.deletion.CASCADE, related_name='api_tokens', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name='upload',
            name='user',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddIndex(
            model_name='delivery',
            index=models.Index(fields=['endpoint', 'id'], name='delivery_log'),
        ),
        migrations.AddIndex(
            model_name='totals',
            index=models.Index(condition=models.Q(('generation__gt', models.F('settled_generation')), ('frozen', False), ('generation__gt', models.F('parked_generation'))), fields=['order'], name='totals_pending'),
        ),
        migrations.AddIndex(
            model_name='totals',
            index=models.Index(condition=models.Q(('generation__gt', models.F('settled_generation')), ('frozen', False), ('generation__gt', models.F('parked_generation'))), fields=['lane', 'not_before_ms', 'order'], name='orders_totals_stale'),
        ),
        migrations.AddIndex(
            model_name='totals',
            index=models.Index(condition=models.Q(('generation', models.F('parked_generation'))), fields=['order'], name='orders_totals_parked'),
        ),
        migrations.AddConstraint(
            model_name='line',
            constraint=models.CheckConstraint(condition=models.Q(('tax_rate__range', (0, 100))), name='line_tax_rate', violation_error_message='A percentage must be between 0 and 100.'),
        ),
        migrations.AddIndex(
            model_name='retry',
            index=models.Index(fields=['endpoint', 'due_ms'], name='retry_due'),
        ),
        migrations.AddConstraint(
            model_name='retry',
            constraint=models.UniqueConstraint(fields=('endpoint', 'sequence'), name='retry_event'),
        ),
    ]
