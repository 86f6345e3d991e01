# ruff: noqa: DJ001, DJ008
from uuid import uuid4

from django.db import models

from recalc.models import Derived
from recalc.sources import Touching, TouchingQuerySet


class Shelf(models.Model):
    pass


class Item(Touching):
    touches = {"summary": "pk"}
    id = models.UUIDField(primary_key=True, default=uuid4)
    shelf = models.ForeignKey(Shelf, models.CASCADE, null=True)
    part_of = models.ForeignKey("self", models.CASCADE, null=True)
    best_note = models.ForeignKey("Note", models.SET_NULL, null=True, related_name="+")


class Author(models.Model):
    """A source that knows nothing of jobs, as one from another package would not."""

    habit = models.TextField(default="")


class PublicManager(models.Manager.from_queryset(TouchingQuerySet)):
    def get_queryset(self):
        return super().get_queryset().filter(hidden=False)


class Note(Touching):
    touches = {"summary": "item", "activity": "author"}
    item = models.ForeignKey(Item, models.CASCADE)
    author = models.ForeignKey(Author, models.CASCADE)
    reply_to = models.ForeignKey("self", models.CASCADE, null=True)
    hidden = models.BooleanField(default=False)

    public = PublicManager()


class Tag(Touching):
    touches = {"summary": "item", "activity": "author_id"}
    item = models.ForeignKey(Item, models.SET_NULL, null=True)
    author = models.ForeignKey(Author, models.SET_NULL, null=True)


class Summary(Derived):
    item = models.OneToOneField(Item, models.CASCADE, primary_key=True)
    notes = models.IntegerField(null=True)
    tags = models.IntegerField(null=True)

    whole = models.BigIntegerField(null=True)
    decimal = models.DecimalField(max_digits=12, decimal_places=2, null=True)
    real = models.FloatField(null=True)
    day = models.DateField(null=True)
    moment = models.DateTimeField(null=True)
    clock = models.TimeField(null=True)
    span = models.DurationField(null=True)
    uuid = models.UUIDField(null=True)
    flag = models.BooleanField(null=True)
    document = models.JSONField(null=True)
    text = models.TextField(null=True)


class Activity(Derived):
    author = models.OneToOneField(Author, models.CASCADE, primary_key=True)
    notes = models.IntegerField(null=True)
