"""The admin site's name."""

from django.contrib import admin

admin.site.site_header = admin.site.site_title = "Order desk"
admin.site.index_title = "Home"
admin.site.site_url = None  # the admin is the whole site
