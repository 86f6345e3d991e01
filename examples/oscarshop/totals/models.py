from django.db import models

from recalc.models import Derived


class BasketTotal(Derived):
    """Oscar stores no total, so it cannot sort or sum baskets by one. Null unless it is open."""

    basket = models.OneToOneField(
        "basket.Basket", models.CASCADE, primary_key=True, related_name="stored"
    )
    total = models.DecimalField(max_digits=12, decimal_places=2, null=True)
