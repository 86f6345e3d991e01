from django.contrib import admin
from django.urls import URLPattern, URLResolver, include, path
from django.views.generic import RedirectView

from config.metrics import metrics
from recalc.monitor import views as monitor

urlpatterns: list[URLPattern | URLResolver] = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("healthz", monitor.healthz),
    path("readyz", monitor.readyz),
    path("metrics", metrics),
    path("api/", include("orders.api.urls")),
    path("admin/", admin.site.urls),
]
