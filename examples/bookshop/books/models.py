from collections.abc import Sequence
from decimal import Decimal
from typing import Any
from uuid import UUID, uuid4

from django.db import models

import recalc
from recalc.models import Derived
from recalc.sources import Touching


class Book(Touching):
    touches = {"rating": "pk"}
    id = models.UUIDField(primary_key=True, default=uuid4)
    title = models.TextField()


class Review(Touching):
    touches = {"rating": "book"}
    book = models.ForeignKey(Book, models.CASCADE)
    stars = models.PositiveSmallIntegerField()


class Rating(Derived):
    book = models.OneToOneField(Book, models.CASCADE, primary_key=True)
    reviews = models.IntegerField(null=True)
    average = models.DecimalField(max_digits=3, decimal_places=2, null=True)


class RatingJob(recalc.Job[list[int]]):
    name, model, quiet_ms, max_wait_ms = "rating", Rating, 2000, 20_000

    def load(self, keys: Sequence[UUID]) -> dict[UUID, list[int]]:
        given: dict[UUID, list[int]] = {key: [] for key in keys}
        for book, stars in Review.objects.filter(book__in=keys).values_list("book", "stars"):
            given[book].append(stars)
        return given

    def compute(self, data: list[int]) -> dict[str, Any]:
        return {"reviews": len(data), "average": Decimal(sum(data)) / len(data) if data else None}


rating_job = recalc.register(RatingJob())
