"""Addresses of the admin's pages. One that this project lacks is empty."""

from typing import Any

from django.contrib import admin
from django.contrib.admin.utils import quote
from django.urls import NoReverseMatch, reverse

from recalc.engine.registry import jobs
from recalc.monitor.findings import Link, Rows


def source_admin(site: admin.AdminSite, job: str) -> Any:
    source = jobs[job].rows.source if job in jobs else None
    return site.get_model_admin(source) if source and site.is_registered(source) else None


def row_url(site: admin.AdminSite, job: str, key: Any) -> str:
    pages = source_admin(site, job)
    return url_of(site, Link("", _page(pages, "change"), [quote(key)])) if pages else ""


def link_to(site: admin.AdminSite, rows: Rows) -> Link | None:
    pages = source_admin(site, rows.job)
    if not hasattr(pages, "recalc_filter"):
        return None
    text = f"All {rows.state} {pages.opts.verbose_name_plural}"
    return Link(text, _page(pages, "changelist"), query=pages.recalc_filter(rows.state, rows.error))


def url_of(site: admin.AdminSite, link: Link | None) -> str:
    if link is None:
        return ""
    try:
        return reverse(f"{site.name}:{link.page}", args=link.args, query=dict(link.query))
    except NoReverseMatch:
        return ""


def _page(pages: Any, name: str) -> str:
    return f"{pages.opts.app_label}_{pages.opts.model_name}_{name}"
