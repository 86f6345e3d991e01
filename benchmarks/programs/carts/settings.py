import os

import environ

CONTESTANT = os.environ["CONTESTANT"]
_LIBRARY = {"annotated": "recalc", "derived": "recalc"}.get(CONTESTANT, CONTESTANT)

INSTALLED_APPS = ["django.contrib.contenttypes", _LIBRARY, "benchmarks.programs.carts"]
DATABASES = {"default": environ.Env().db() | {"NAME": CONTESTANT, "CONN_MAX_AGE": None}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
RECALC_REDIS_URL = os.environ["REDIS_URL"]
RECALC_BATCH_SIZE = 2000
COMPUTEDFIELDS_FASTUPDATE = True
