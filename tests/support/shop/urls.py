"""The admin is set up here, so that the tests which install the shop in process leave none."""

from django.contrib import admin
from django.urls import include, path

from recalc.admin import StateMixin
from tests.support.shop.models import Cart


@admin.register(Cart)
class CartAdmin(StateMixin, admin.ModelAdmin):
    list_display = ("id", "total")


urlpatterns = [path("", include("config.urls"))]
