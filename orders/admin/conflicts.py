"""A form that was opened before someone else's change never undoes that change unseen."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from django import forms
from django.contrib import admin
from django.db import models, transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.crypto import salted_hmac
from django.utils.functional import cached_property

from orders.admin import formats

SHOWN = "shown"


class ConflictForm(forms.ModelForm[Any]):
    """Carries a digest of each value that it showed, to tell whose change is whose."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        editable = [name for name, field in self.fields.items() if not field.disabled]
        self._stored = {name: _digest(self[name].initial) for name in editable}
        self.fields[SHOWN] = forms.CharField(widget=forms.HiddenInput, required=False)
        self.initial[SHOWN] = " ".join(self._stored.values())
        self._shown: dict[str, str] = dict(
            zip(self._stored, self.data.get(SHOWN, "").split(), strict=False)
        )

    def describe_stored(self, name: str) -> str:
        value = self[name].initial
        if isinstance(value, list):
            return ", ".join(map(str, value)) or formats.NOTHING
        return formats.describe(name, value)

    def full_clean(self) -> None:
        theirs = [name for name, digest in self._shown.items() if digest != self._stored[name]]
        if not (self.instance.pk and theirs):
            super().full_clean()
            return
        changes = {name: self.describe_stored(name) for name in theirs}
        mine = [name for name in theirs if self._was_typed(name)]
        self._fill({name: self[name].initial for name in (*theirs, SHOWN) if name not in mine})
        super().full_clean()
        told = "; ".join(f"{self[name].label}: {text}" for name, text in changes.items())
        self.add_error(
            None,
            f"Nothing was saved: this was changed after you opened it. It now has {told}. "
            "Below is how it is now, with what you typed on top. Check it, and save again.",
        )
        for name in mine:
            self.add_error(name, f"Someone else set this to {changes[name]}")

    @cached_property
    def changed_data(self) -> list[str]:
        return [name for name in super().changed_data if name != SHOWN]

    def _was_typed(self, name: str) -> bool:
        try:
            typed = self.fields[name].clean(self[name].data)
        except forms.ValidationError:
            return True
        return _digest(typed) != self._shown[name]

    def _fill(self, values: Mapping[str, Any]) -> None:
        self.data = data = self.data.copy()  # type: ignore[attr-defined]
        for name, value in values.items():
            ready = self.fields[name].prepare_value(value)
            data.setlist(name, ready if isinstance(ready, list) else [ready])


def _digest(value: Any) -> str:
    return salted_hmac(__name__, _text(value)).hexdigest()[:16]


def _text(value: Any) -> str:
    if isinstance(value, list | QuerySet):
        return repr(sorted(map(_text, value)))
    if isinstance(value, models.Model):
        return str(value.pk)
    if isinstance(value, Decimal):
        return f"{value.normalize():f}"
    return "" if value is None else str(value).strip()


class ConflictAdmin(admin.ModelAdmin[Any]):
    """For an admin whose form is a `ConflictForm`."""

    form = ConflictForm

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        rows = super().get_queryset(request)
        # A save holds the row from the check for someone else's change until its own commit.
        saving = SHOWN in request.POST and transaction.get_connection().in_atomic_block
        return rows.select_for_update() if saving else rows
