"""What importing keeps in the database."""

import uuid

from django.conf import settings
from django.db import models
from django.db.models.functions import Now

from orders import limits
from orders.models.orders import Order


class ImportKey(models.Model):
    """Recognises an imported order that has no reference, when its file is imported again."""

    order = models.OneToOneField(
        Order, on_delete=models.CASCADE, primary_key=True, related_name="import_key"
    )
    key = models.CharField(max_length=limits.CODE_LENGTH, unique=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.key


class Upload(models.Model):
    """A file between its preview and its import, which different web hosts may serve."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, on_delete=models.CASCADE, related_name="+")
    name = models.CharField(max_length=255)
    created_at = models.DateTimeField(db_default=Now())
    content = models.BinaryField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name
