"""Lets a model name the jobs that read it, where `depends_on` lets a job name its models."""

from typing import ClassVar

from django.db import models

# Triggers see the writes of any queryset.
TouchingQuerySet = models.QuerySet


class Touching(models.Model):
    """A model that jobs read. `touches` maps each job's name to the field that holds its key."""

    touches: ClassVar[dict[str, str]] = {}

    objects = models.Manager()

    class Meta:
        abstract = True
        # Users' migrations hold this.
        base_manager_name = "objects"
