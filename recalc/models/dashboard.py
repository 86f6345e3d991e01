from recalc.models.audit import AuditRun


class Dashboard(AuditRun):
    """Carries the dashboard's permissions and its place in the admin. A proxy needs no table."""

    class Meta:
        proxy = True
        verbose_name_plural = "dashboard"
        default_permissions = ("view",)
        permissions = [("retry_parked", "Can retry failed rows")]
