"""Uploads a file of orders, previews it and imports it; and downloads the list."""

import io
import re
from hashlib import sha256
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.options import IncorrectLookupParameters
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.urls import reverse

from orders.admin import pages
from orders.files import limits, uploads
from orders.files.columns import KNOWN_COLUMNS
from orders.files.export import export_response
from orders.files.importer import import_file
from orders.files.options import Options, OptionsForm
from orders.files.problems import FileRefusedError
from orders.files.sheets import check_size
from orders.models import Order, Upload

# After this long the page offers to continue, before a proxy gives up on the request.
SAVING_SECONDS = 15

_PROMISE = re.compile(r"[0-9a-f]{1,32}")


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

    options = form.options(on_page=True)
    # What has not been previewed, such as a changed option, is previewed instead.
    choices, _, promised = request.POST.get("import", "").partition(":")
    same_choices = choices == _choices(upload, options) and _PROMISE.fullmatch(promised)
    try:
        report = import_file(
            io.BytesIO(upload.content),
            options,
            actor=pages.actor(request),
            dry_run=not same_choices,
            promise=int(promised, 16) if same_choices else None,
            sizes=limits.UPLOAD,
            saving_seconds=SAVING_SECONDS,
        )
    except FileRefusedError as error:
        return _render(request, form, upload, problems=error.problems)

    if not (report.preview or report.stopped):
        upload.delete()
        messages.success(
            request, " ".join([f"{upload.name}: {report.summary()}.", *report.notes()])
        )
        if not report.problems:
            return redirect("admin:orders_order_changelist")
        response = _render(request, UploadForm(), None, report=report)
        response["Content-Location"] = reverse("admin:orders_order_changelist")
        return response
    changed = "Orders or rates have" if same_choices else "The file or an option has"
    return _render(
        request,
        form,
        upload,
        report=report,
        fingerprint=f"{_choices(upload, options)}:{report.promise:x}" if report.promise else "",
        changed=changed if choices else "",
    )


def download(
    request: HttpRequest, orders: admin.ModelAdmin[Order], file_format: str
) -> HttpResponseBase:
    """Export every page of the list that has the same query string."""
    pages.require(request, "view")
    try:
        return export_response(orders.get_changelist_instance(request).queryset, file_format)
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


def _choices(upload: Upload, options: Options) -> str:
    return sha256(repr((upload.pk, options)).encode()).hexdigest()


def _render(
    request: HttpRequest, form: UploadForm, upload: Upload | None, **context: Any
) -> HttpResponse:
    return pages.render(
        request,
        "import",
        title="Import orders",
        form=form,
        upload=upload,
        known=KNOWN_COLUMNS,
        **context,
    )
