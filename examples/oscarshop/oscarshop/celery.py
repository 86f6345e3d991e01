import os

from celery import Celery
from django.conf import settings

from recalc.worker import broker_settings, install

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "oscarshop.settings")

app = Celery("oscarshop")
app.conf.update(broker_settings(settings.RECALC_REDIS_URL))
app.conf.worker_prefetch_multiplier = 1
install(app)
