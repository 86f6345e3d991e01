"""The Celery app behind `celery -A config worker` and `celery -A config flower`."""

import gc
import os
import sys
from pathlib import Path
from typing import Any

from celery import Celery, signals
from django.conf import settings
from django.core.management import BaseCommand, CommandError

from config.flower import prepare_flower, show_arguments_and_results
from config.startup import adopt_pricing_settings, log_backends
from recalc.compat.flower import before_flower_listens
from recalc.worker import broker_settings, install

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")

app = Celery("order-recalc")
# Celery has put the current directory first, where a user's `config.py` would hide our package.
sys.path.append(sys.path.pop(sys.path.index(str(Path.cwd()))))
app.conf.update(broker_settings(settings.RECALC_REDIS_URL))
# A publish to a hung Redis must fail quickly; the lease or the sweep makes up for it.
app.conf.broker_transport_options["max_retries"] = 0
app.conf.update(
    task_publish_retry=False,
    # Workers, on the other hand, wait for Redis for as long as it takes.
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    task_default_queue="recalc",
    task_ignore_result=True,
    worker_concurrency=4,
    worker_prefetch_multiplier=1,
    worker_send_task_events=True,
    # Logging is Django's, so that LOG_FORMAT holds for workers too.
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
    # Without this, Celery opens a new database connection for every task.
    CELERY_DB_REUSE_MAX=1_000_000,
)
install(app)
before_flower_listens(prepare_flower)
show_arguments_and_results()


@signals.worker_init.connect
def check_before_working(**_: Any) -> None:
    """Stop on a failed system check. Celery runs the checks too, but ignores what they find."""
    try:
        BaseCommand().check()
    except CommandError as error:
        raise SystemExit(str(error)) from error  # Celery swallows any ordinary exception here
    log_backends("The worker")
    adopt_pricing_settings()
    gc.freeze()  # what is imported stays, so no collection need search it
