from django.contrib import admin

from recalc.models.audit import AuditRun
from recalc.models.dashboard import Dashboard
from recalc.monitor.audit_admin import AuditRunAdmin
from recalc.monitor.dashboard import DashboardAdmin
from recalc.monitor.state_admin import StateMixin

__all__ = ["StateMixin"]

admin.site.register(Dashboard, DashboardAdmin)
admin.site.register(AuditRun, AuditRunAdmin)
