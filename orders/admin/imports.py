"""Uploads a file of orders, previews it and imports it; and downloads the list."""

import io
from hashlib import sha256
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.options import IncorrectLookupParameters
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect

from orders.admin import pages
from orders.files import limits, uploads
from orders.files.export import export_response
from orders.files.importer import import_file
from orders.files.options import Options, OptionsForm
from orders.files.planner import Step
from orders.files.problems import FileRefusedError
from orders.files.report import Report
from orders.files.sheets import check_size
from orders.models import Order, Upload
from orders.pricing.money import format_amount
from orders.queries.lines import amount_of

# After this long the page offers to continue, before a proxy gives up on the request.
SAVING_SECONDS = 15


class UploadForm(OptionsForm):
    file = forms.FileField(
        required=False,
        max_length=255,
        widget=forms.FileInput({"accept": ".csv,.tsv,.txt,.xlsx"}),
        help_text=f"CSV or XLSX of up to {limits.UPLOAD.file // limits.MEGABYTE} MB, with one row "
        "for each order line: an export from here or from Shopify, or your own columns.",
    )
    upload = forms.UUIDField(required=False, widget=forms.HiddenInput)

    field_order = ("file",)

    def clean_file(self) -> "UploadedFile[bytes] | None":
        file: UploadedFile[bytes] | None = self.cleaned_data["file"]
        try:
            check_size(file.size or 0 if file else 0, limits.UPLOAD)
        except FileRefusedError as error:
            raise forms.ValidationError(str(error)) from None
        return file


def import_page(request: HttpRequest) -> HttpResponse:
    # A file can confirm, cancel and update orders, as well as add them.
    pages.require(request, "add")
    pages.require(request, "change")
    if request.method != "POST":
        return _render(request, UploadForm(), None)
    form = UploadForm(request.POST, request.FILES)
    form.is_valid()
    upload = _upload(request, form)
    if form.errors or upload is None:
        return _render(request, form, upload)

    options = form.options()
    # If the file or an option has changed since the preview, preview again instead.
    importing = request.POST.get("import") == _fingerprint(upload, options)
    try:
        report = import_file(
            io.BytesIO(upload.content),
            options,
            actor=pages.actor(request),
            dry_run=not importing,
            sizes=limits.UPLOAD,
            saving_seconds=SAVING_SECONDS,
        )
    except FileRefusedError as error:
        return _render(request, form, upload, problems=error.problems)

    if importing and not report.stopped:
        upload.delete()
        messages.success(
            request, " ".join([f"{upload.name}: {report.summary()}.", *report.notes()])
        )
        if not report.mismatches:
            return redirect("admin:orders_order_changelist")
        return _render(request, UploadForm(), None, report=report)
    return _render(
        request,
        form,
        upload,
        report=report,
        sample=[] if importing else [_sample_row(step) for step in report.sample],
        fingerprint=_fingerprint(upload, options) if _has_work(report) else "",
        previewed_again="import" in request.POST and not importing,
    )


def download(request: HttpRequest, orders: admin.ModelAdmin[Order]) -> HttpResponseBase:
    """Export every page of the list that has the same query string."""
    pages.require(request, "view")
    try:
        return export_response(orders.get_changelist_instance(request).queryset)
    except IncorrectLookupParameters:
        return redirect("admin:orders_order_changelist")


def _upload(request: HttpRequest, form: UploadForm) -> Upload | None:
    if file := form.cleaned_data.get("file"):
        return uploads.keep(file, request.user)
    if "file" in form.errors:
        return None
    earlier = form.cleaned_data.get("upload")
    upload = uploads.kept_for(request.user).filter(pk=earlier).first() if earlier else None
    if upload is None:
        gone = "The file has been imported, or has expired. " if earlier else ""
        form.add_error("file", f"{gone}Choose a file.")
    return upload


def _fingerprint(upload: Upload, options: Options) -> str:
    return sha256(repr((upload.pk, options)).encode()).hexdigest()


def _has_work(report: Report) -> bool:
    kinds = "created", "updated", "confirmed", "cancelled"
    return bool(report.stopped) or any(report.counts[kind] for kind in kinds)


def _sample_row(step: Step) -> dict[str, Any]:
    draft, currency = step.draft, step.draft.fields["currency"]
    subtotal = sum(amount_of(line, currency) for line in draft.lines)
    actions = [
        "create" if step.order_id is None else "",
        f"update ({step.edit.describe()})" if step.edit else "",
        {"confirmed": "confirm", "cancelled": "cancel"}.get(step.closing, ""),
    ]
    return draft.fields | {
        "row": draft.row,
        "lines": len(draft.lines),
        "subtotal": format_amount(subtotal, currency),
        "action": " and ".join(filter(None, actions)) or "skip",
    }


def _render(
    request: HttpRequest, form: UploadForm, upload: Upload | None, **context: Any
) -> HttpResponse:
    return pages.render(
        request, "import", title="Import orders", form=form, upload=upload, **context
    )
