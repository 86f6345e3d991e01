from django.contrib import admin

from recalc.monitor.dashboard import DashboardAdmin
from recalc.monitor.models import Dashboard

admin.site.register(Dashboard, DashboardAdmin)
