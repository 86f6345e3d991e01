"""Webhook endpoints, the events that they still owe an answer to, and the log of attempts."""

import base64
import re
import secrets

from django.core.exceptions import ValidationError
from django.db import models
from django.db.models.functions import Now

from orders import limits
from orders.addresses import validate_url
from recalc.clock import now_ms

WEBHOOKS_CHORE = "webhooks"
OLD_SECRET_HOURS = 24
MAX_OLD_SECRETS = 5


def new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def validate_secret(secret: str) -> None:
    match = re.fullmatch(r"whsec_([A-Za-z0-9+/]{32,86})={0,2}", secret)
    if not match or len(match[1]) % 4 == 1:
        raise ValidationError("Enter whsec_ followed by 24 to 64 random bytes in base64.")


class Endpoint(models.Model):
    """Reads the feed from `sent_sequence` on, so a backlog takes no room of its own."""

    name = models.CharField(max_length=limits.NAME_LENGTH, unique=True)
    url = models.CharField("URL", max_length=2000, validators=[validate_url])
    secret = models.CharField(max_length=100, default=new_secret, validators=[validate_secret])
    # Secrets that were replaced, each with the time in ms until which it still signs.
    old_secrets = models.JSONField(default=dict, db_default={}, editable=False)
    # Empty for all types.
    event_types = models.JSONField(default=list, blank=True)
    enabled = models.BooleanField(default=True)

    # Every event up to here was delivered, has a `Retry`, or was not wanted.
    sent_sequence = models.BigIntegerField(editable=False)
    # A replay from a time moved `sent_sequence` back from here.
    replayed_through = models.BigIntegerField(default=0, db_default=0, editable=False)
    # Names the round in flight. Clearing it makes that round's outcome count only for the log.
    lease = models.UUIDField(null=True, editable=False)
    # The end of the lease, or of a pause.
    not_before_ms = models.BigIntegerField(default=0, editable=False)
    # How many rounds in a row delivered nothing.
    failures = models.IntegerField(default=0, editable=False)
    # The last failure, until every event that failed has been delivered.
    error = models.TextField(default="", editable=False)
    dropped = models.BigIntegerField(default=0, editable=False)

    class Meta:
        verbose_name = "webhook endpoint"

    def __str__(self) -> str:
        return self.name

    @property
    def state(self) -> str:
        if not self.enabled:
            return "disabled"
        return "failing" if self.error else "healthy"

    @property
    def old_secrets_in_use(self) -> dict[str, int]:
        return {old: until for old, until in self.old_secrets.items() if until > now_ms()}

    @property
    def signing_secrets(self) -> list[str]:
        return [self.secret, *self.old_secrets_in_use]

    def retire_secret(self, old: str) -> None:
        """Go on signing with a replaced secret for a while, so that the receiver can switch."""
        kept = self.old_secrets_in_use | {old: now_ms() + OLD_SECRET_HOURS * 3_600_000}
        kept.pop(self.secret, None)
        self.old_secrets = dict(sorted(kept.items(), key=lambda item: item[1])[-MAX_OLD_SECRETS:])


class Retry(models.Model):
    """An event to be sent again, after a failure or for a replay."""

    endpoint = models.ForeignKey(Endpoint, on_delete=models.CASCADE, db_index=False)
    sequence = models.BigIntegerField()
    attempts = models.IntegerField(default=0)
    due_ms = models.BigIntegerField(default=0)
    # The endpoint was out of service, so this falls due as soon as it is back.
    unavailable = models.BooleanField(default=False)
    replay = models.BooleanField(default=False, db_default=False)

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["endpoint", "due_ms"], name="retry_due")]
        constraints = [models.UniqueConstraint(fields=["endpoint", "sequence"], name="retry_event")]

    def __str__(self) -> str:
        return f"Retry of event {self.sequence}"


class Delivery(models.Model):
    """One attempt. It copies what it shows of its event, which may be pruned first."""

    # No constraint and no cascade: a long log is left to pruning, not to the admin's request.
    endpoint = models.ForeignKey(
        Endpoint, on_delete=models.DO_NOTHING, db_constraint=False, db_index=False
    )
    event_id = models.UUIDField("event id")
    # These two are null for a test message.
    sequence = models.BigIntegerField(null=True)
    order_id = models.BigIntegerField("order", null=True)
    type = models.CharField(max_length=20)
    attempt = models.IntegerField()
    replay = models.BooleanField(default=False, db_default=False)
    delivered = models.BooleanField()
    status = models.IntegerField(null=True)
    # The start of the response's body, or why there was no response.
    response = models.TextField()
    duration_ms = models.IntegerField("duration (ms)")
    at = models.DateTimeField(db_default=Now())

    class Meta:
        verbose_name = "webhook delivery"
        verbose_name_plural = "webhook deliveries"
        default_permissions = ("view",)
        indexes = [models.Index(fields=["endpoint", "id"], name="delivery_log")]

    def __str__(self) -> str:
        return f"{self.type} {self.event_id}"
