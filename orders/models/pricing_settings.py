"""The settings that orders are priced under. Every process follows this one row."""

from django.db import models


class PricingSettings(models.Model):
    provider = models.TextField()
    tax_rounding = models.TextField()
    # When a process that is configured this way was last known to run.
    seen_at = models.DateTimeField()

    class Meta:
        default_permissions = ()
        verbose_name_plural = "pricing settings"

    def __str__(self) -> str:
        return f"{self.provider}, {self.tax_rounding}"
