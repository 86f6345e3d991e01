import os

from django.core.wsgi import get_wsgi_application

from config.startup import adopt_pricing_settings

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")

application = get_wsgi_application()
adopt_pricing_settings()
