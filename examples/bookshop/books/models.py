from uuid import uuid4

from django.db import models


class Book(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4)
    title = models.TextField()
    review_count = models.IntegerField(default=0)
    average = models.DecimalField(max_digits=3, decimal_places=2, null=True)


class Review(models.Model):
    book = models.ForeignKey(Book, models.CASCADE, related_name="reviews")
    stars = models.PositiveSmallIntegerField()
