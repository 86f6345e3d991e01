from django.contrib import admin

from recalc.models.audit import AuditRun
from recalc.models.dashboard import Dashboard
from recalc.monitor.audit_admin import AuditRunAdmin
from recalc.monitor.dashboard import DashboardAdmin

admin.site.register(Dashboard, DashboardAdmin)
admin.site.register(AuditRun, AuditRunAdmin)
