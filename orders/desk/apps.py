from django.apps import apps
from django.contrib.admin import apps as stock


class DeskConfig(stock.AdminConfig):
    default_site = "orders.desk.site.OrderDesk"

    def ready(self) -> None:
        super().ready()
        # Sections are sorted by name, and this one belongs after the orders.
        apps.get_app_config("auth").verbose_name = "Users and groups"
