"""The admin site's name."""

from django.apps import apps
from django.contrib import admin

admin.site.site_header = admin.site.site_title = "Order desk"
admin.site.index_title = "Home"
admin.site.site_url = None  # the admin is the whole site

# Sections are sorted by name, and this one belongs after the orders.
apps.get_app_config("auth").verbose_name = "Users and groups"
