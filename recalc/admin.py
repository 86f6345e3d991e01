from django.contrib import admin

from recalc.audit.admin import AuditRunAdmin
from recalc.audit.models import AuditRun
from recalc.monitor.dashboard import DashboardAdmin
from recalc.monitor.models import Dashboard

admin.site.register(Dashboard, DashboardAdmin)
admin.site.register(AuditRun, AuditRunAdmin)
