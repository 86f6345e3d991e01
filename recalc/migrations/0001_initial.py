import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='AuditSchedule',
            fields=[
                ('job', models.CharField(max_length=100, primary_key=True, serialize=False)),
                ('served_until', models.DateTimeField()),
            ],
            options={
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='AuditRun',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('job', models.CharField(max_length=100)),
                ('nightly', models.BooleanField(default=False)),
                ('repair', models.BooleanField(default=False, verbose_name='repairs')),
                ('remote', models.BooleanField(default=False, verbose_name='may make remote calls')),
                ('started_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('finished_at', models.DateTimeField(null=True)),
                ('total', models.BigIntegerField(default=0, verbose_name='rows at the start')),
                ('checked', models.BigIntegerField(default=0)),
                ('drifted', models.BigIntegerField(default=0)),
                ('repaired', models.BigIntegerField(default=0)),
                ('skipped', models.BigIntegerField(default=0, help_text='Frozen, or waiting to be recalculated.')),
                ('unchecked', models.BigIntegerField(default=0, help_text='Met a passing failure.')),
                ('load_ms', models.FloatField(default=0)),
                ('compute_ms', models.FloatField(default=0)),
                ('write_ms', models.FloatField(default=0)),
                ('split_through', models.TextField(null=True)),
                ('fully_split', models.BooleanField(default=False)),
            ],
            options={
                'default_permissions': ('view',),
                'indexes': [models.Index(fields=['job', 'finished_at'], name='audit_run_by_job')],
                'constraints': [models.UniqueConstraint(condition=models.Q(('finished_at', None)), fields=('job',), name='audit_runs_do_not_overlap')],
            },
        ),
        migrations.CreateModel(
            name='AuditPartition',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('after', models.TextField(null=True)),
                ('through', models.TextField()),
                ('claimed_until_ms', models.BigIntegerField(default=0)),
                ('attempts', models.IntegerField(default=0)),
                ('suspect', models.BooleanField(default=False)),
                ('run', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='partitions', to='recalc.auditrun')),
            ],
            options={
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='AuditFinding',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.TextField()),
                ('kind', models.CharField(choices=[('differs', 'The stored result differs'), ('fails', 'It no longer computes'), ('computes', 'It is parked, but computes'), ('missing', 'It has no stored result')], max_length=8)),
                ('detail', models.TextField(blank=True)),
                ('run', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='findings', to='recalc.auditrun')),
            ],
            options={
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='Dashboard',
            fields=[
            ],
            options={
                'verbose_name_plural': 'dashboard',
                'permissions': [('retry_parked', 'Can retry parked rows')],
                'proxy': True,
                'default_permissions': ('view',),
                'indexes': [],
                'constraints': [],
            },
            bases=('recalc.auditrun',),
        ),
    ]
