from django.contrib import admin

from recalc.admin import StateMixin
from tests.support.shop.models import Cart


@admin.register(Cart)
class CartAdmin(StateMixin, admin.ModelAdmin):
    list_display = ("id", "total")
