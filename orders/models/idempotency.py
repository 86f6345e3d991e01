"""The first answer to each `Idempotency-Key`, saved in the transaction of the write."""

from django.db import models
from django.db.models.functions import Now

from orders import limits


class IdempotencyRecord(models.Model):
    # The user behind the token. No foreign key: checking one would lock the user's row.
    caller_id = models.BigIntegerField()
    key = models.CharField(max_length=limits.IDEMPOTENCY_KEY_LENGTH)
    fingerprint = models.CharField(max_length=64)
    status = models.SmallIntegerField()
    headers = models.JSONField()
    body = models.TextField()
    created_at = models.DateTimeField(db_default=Now(), db_index=True)

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["caller_id", "key"], name="one_answer_per_key")
        ]

    def __str__(self) -> str:
        return self.key
