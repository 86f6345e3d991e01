"""Reprices open orders when the pricing settings change.

A process that starts records its settings, and all processes price by what is recorded. So during
a rolling restart the old ones neither write old figures nor undo the change.
"""

import logging
from datetime import timedelta

from django.db import DatabaseError, InterfaceError, connection, transaction
from django.utils import timezone

import recalc
from orders.models import PricingSettings
from orders.totals import providers
from orders.totals.job import totals_job
from recalc.monitor import workers_running

logger = logging.getLogger(__name__)

# Settings that no worker has had for this long give way to those of the workers that run.
ABANDONED_AFTER = timedelta(minutes=5)


def adopt_at_start(*, unless_workers_run: bool = False) -> None:
    """A command may come from a shell that lacks the settings, so it defers to the workers."""
    try:
        if not _is_recorded() and not (unless_workers_run and workers_running()):
            adopt()
    except (DatabaseError, InterfaceError) as error:
        # A server may start before its database. The chore below makes up for it.
        logger.debug("The pricing settings could not be compared with the last ones: %s", error)
    finally:
        connection.close()  # the process may be about to fork


def _is_recorded() -> bool:
    return PricingSettings.objects.filter(**providers.configured()._asdict()).exists()


def adopt() -> None:
    """Record this process's settings, and reprice if others were recorded."""
    own = providers.configured()
    # A change to a remote provider would be a paid call for every open order.
    is_paid = providers.provider().remote
    values = own._asdict() | {"seen_at": timezone.now()}
    with transaction.atomic():
        stored, _ = PricingSettings.objects.select_for_update().get_or_create(values, pk=1)
        if (stored.provider, stored.tax_rounding) == own:
            return
        PricingSettings.objects.update(**values)
        if stored.provider == own.provider or not is_paid:
            logger.info("Pricing was %s, and is now %s, %s. Repricing open orders.", stored, *own)
            totals_job.touch_all()


@recalc.chore("pricing_settings", every_ms=10_000)
def keep_or_replace() -> None:
    """The last process to start may have had old settings, and have stopped since."""
    now, recorded = timezone.now(), PricingSettings.objects
    if recorded.filter(**providers.configured()._asdict()).update(seen_at=now):
        return
    if not recorded.filter(seen_at__gt=now - ABANDONED_AFTER).exists():
        adopt()
