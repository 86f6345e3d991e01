"""API tokens. Each acts for a user, with that user's permissions. Only a hash is stored."""

import secrets
from hashlib import sha256

from django.conf import settings
from django.db import models
from django.db.models.functions import Now

from orders import limits

_PREFIX = "orc_"
_HINT_LENGTH = len(_PREFIX) + 4


def digest_of(secret: str) -> str:
    """A fast hash is enough, since a secret is 256 random bits."""
    return sha256(secret.encode()).hexdigest()


class Token(models.Model):
    name = models.CharField(
        max_length=limits.CODE_LENGTH, help_text="Shown in the history of the orders that it edits."
    )
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        on_delete=models.CASCADE,
        related_name="api_tokens",
        help_text="The token can do what this user may do, for as long as the user is active.",
    )
    read_only = models.BooleanField(default=False)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    hint = models.CharField("starts with", max_length=_HINT_LENGTH, editable=False)
    created_at = models.DateTimeField(db_default=Now(), editable=False)
    revoked_at = models.DateTimeField(null=True, editable=False)

    # Known only to the instance that issued it.
    secret = ""

    class Meta:
        verbose_name = "API token"

    def __str__(self) -> str:
        return self.name

    def issue(self) -> None:
        """Save this token under a new `secret`."""
        self.secret = _PREFIX + secrets.token_urlsafe(32)
        self.digest, self.hint = digest_of(self.secret), self.secret[:_HINT_LENGTH]
        self.save()
