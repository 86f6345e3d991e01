# ruff: noqa: DJ008
from django.db import models


class Team(models.Model):
    code = models.CharField(max_length=9, unique=True, db_column="Team code")
    fee = models.IntegerField(default=0)


class Tariff(Team):
    class Meta:
        proxy = True


class Member(models.Model):
    number = models.CharField(max_length=9, primary_key=True)
    name = models.TextField(default="")
    sponsor = models.ForeignKey("self", models.SET_NULL, null=True, related_name="sponsored")
    friends = models.ManyToManyField("self")
    teams = models.ManyToManyField(Team, through="Place")

    dues = models.IntegerField(default=0)
    dearest = models.ForeignKey(Team, models.SET_NULL, "+", to_field="code", null=True)
    circle = models.JSONField(null=True)
    keen_friends = models.IntegerField(default=0)
    top_fee = models.IntegerField(null=True)

    class Meta:
        ordering = ("sponsor__name",)


class Guest(Member):
    class Meta:
        proxy = True


class Kept(models.Manager):
    def get_queryset(self):
        return super().get_queryset().filter(deleted=False)


class Place(models.Model):
    member = models.ForeignKey(Member, models.CASCADE, related_name="places")
    team = models.ForeignKey(Team, models.CASCADE, to_field="code", db_column="of")
    deleted = models.BooleanField(default=False)

    objects = Kept()
