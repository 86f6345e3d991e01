"""Keeps an uploaded file in the database from its preview to its import, and no longer."""

from datetime import timedelta
from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.db.models import QuerySet
from django.utils import timezone

import recalc
from orders.models import Upload

KEPT_FOR = timedelta(hours=2)
KEPT_PER_USER = 5


def keep(file: "UploadedFile[bytes]", user: Any) -> Upload:
    upload = Upload.objects.create(user=user, name=file.name or "", content=file.read())
    newest_first = Upload.objects.filter(user=user).order_by("-created_at")
    Upload.objects.filter(pk__in=newest_first.values("pk")[KEPT_PER_USER:]).delete()
    return upload


def kept_for(user: Any) -> QuerySet[Upload]:
    return Upload.objects.filter(user=user, created_at__gt=timezone.now() - KEPT_FOR)


@recalc.chore("drop old uploads", every_ms=600_000)
def drop_old() -> None:
    old = Upload.objects.filter(created_at__lte=timezone.now() - KEPT_FOR)
    if old.exists():  # on SQLite, even a delete that finds nothing takes the write lock
        old.delete()
