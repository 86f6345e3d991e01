from celery import Celery
from django.conf import settings

from recalc.worker import broker_settings, install

app = Celery("carts")
app.conf.update(broker_settings(settings.RECALC_REDIS_URL))
app.conf.update(worker_prefetch_multiplier=1, CELERY_DB_REUSE_MAX=1_000_000)
install(app)
