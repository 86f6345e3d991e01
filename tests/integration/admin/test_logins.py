"""Failed logins are slowed, and lock nobody else out."""

from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.contrib.auth.models import User
from django.db.models import F
from django.test import Client

IN, WRONG, WAIT = 302, 200, 429


@pytest.fixture(autouse=True)
def _clerk(db, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    User.objects.create_user("clerk", password="right", is_staff=True)


def log_in(password, forwarded="", **meta):
    form = {"username": "clerk", "password": password, "next": "/admin/"}
    return Client().post("/admin/login/", form, HTTP_X_FORWARDED_FOR=forwarded, **meta)


def pass_minutes(minutes):
    AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=minutes))


def test_five_failures_bring_a_wait_that_further_tries_do_not_lengthen():
    assert [log_in("wrong").status_code for _ in range(5)] == [WRONG] * 4 + [WAIT]
    pass_minutes(4)
    refused = log_in("right")
    assert (refused.status_code, refused["Retry-After"]) == (WAIT, "300")
    assert "Wait 5 minutes" in refused.text
    pass_minutes(1)
    assert log_in("right").status_code == IN


def test_without_a_proxy_the_forwarded_address_counts_for_nothing():
    for number in range(5):
        log_in("wrong", f"192.0.2.{number}")
    assert log_in("right", "192.0.2.99").status_code == WAIT
    assert log_in("right", REMOTE_ADDR="192.0.2.99").status_code == IN


@pytest.mark.parametrize(
    "stranger", ["198.51.100.{}, 192.0.2.1", "2001:db8::{}", "::ffff:192.0.2.1", "nonsense {}"]
)
def test_behind_the_proxy_a_stranger_locks_out_only_themselves(settings, stranger):
    settings.SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    for number in range(5):
        log_in("wrong", stranger.format(number))
    assert log_in("right", "::ffff:192.0.2.2").status_code == IN
    assert log_in("right", stranger.format(9)).status_code == WAIT
