import json
import logging
import os
import runpy
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from unittest import mock

import pytest
from django.core.exceptions import ImproperlyConfigured

from config.datadir import DataDir
from config.environment import Environment
from config.logs import JsonFormatter
from orders.conf import OrdersSettings
from recalc.policy import Policy
from tests.support.stack import ROOT, clean_environment

PRODUCTION = {
    "SECRET_KEY": "$tarts-with-a-dollar",
    "DATABASE_URL": "postgresql://app:p%40ss@db.example/orders?sslmode=require&connect_timeout=9",
    "REDIS_URL": "redis://cache.example",
}


@pytest.fixture
def load(tmp_path):
    def settings_with(**variables):
        variables = clean_environment() | {"DATA_DIR": str(tmp_path / "data")} | variables
        with mock.patch.dict(os.environ, variables, clear=True):
            return runpy.run_path(str(ROOT / "config/settings.py"))

    return settings_with


def test_the_defaults_are_private_and_the_key_is_kept(load, tmp_path):
    settings = load()

    assert settings["DEBUG"] is False
    assert settings["ALLOWED_HOSTS"] == ["localhost", "127.0.0.1", "[::1]"]
    assert settings["DATABASES"]["default"]["NAME"] == str(tmp_path / "data/db.sqlite3")
    assert len(settings["SECRET_KEY"]) >= 50
    assert load()["SECRET_KEY"] == settings["SECRET_KEY"]


def test_a_deployment_writes_no_files_and_keeps_what_it_was_given(load, tmp_path):
    settings = load(**PRODUCTION, RECALC_QUIET_MS="10", ORDERS_TAX_ROUNDING="per_line", RECALC_X="")
    database = settings["DATABASES"]["default"]

    assert not (tmp_path / "data").exists()
    assert settings["SECRET_KEY"] == "$tarts-with-a-dollar"
    assert database["PASSWORD"] == "p@ss"
    assert (database["OPTIONS"]["sslmode"], database["OPTIONS"]["connect_timeout"]) == (
        "require",
        9,
    )
    assert database["OPTIONS"]["tcp_user_timeout"] == 20_000
    assert (settings["RECALC_QUIET_MS"], settings["ORDERS_TAX_ROUNDING"]) == ("10", "per_line")
    assert "RECALC_X" not in settings


def test_several_database_hosts_keep_their_own_ports(load):
    url = "postgresql://app@a.example,[::1]:5433/orders?target_session_attrs=read-write"
    database = load(DATABASE_URL=url)["DATABASES"]["default"]

    assert (database["HOST"], database["PORT"]) == ("a.example,::1", ",5433")
    assert database["OPTIONS"]["target_session_attrs"] == "read-write"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "mysql://localhost/orders"),
        ("DATABASE_URL", "orders.db"),
        ("DATABASE_URL", "postgresql://app:pa/ss@localhost/orders"),
        ("REDIS_URL", "localhost:6379"),
        ("REDIS_URL", "redis://:pa/ss@localhost"),
        ("LOG_FORMAT", "xml"),
        ("LOG_LEVEL", "loud"),
        ("BEHIND_TLS_PROXY", "ture"),
        ("DATA_DIR", f"{sys.executable}/data"),
    ],
)
def test_a_bad_value_is_refused_by_name(load, name, value):
    with pytest.raises(ImproperlyConfigured, match=name):
        load(**{name: value})


@pytest.mark.parametrize(
    ("settings", "typed", "meant"),
    [
        (Policy, "RECALC_QUITE_MS", "RECALC_QUIET_MS"),
        (Policy, "RECALC_AUDIT_TIME", "RECALC_AUDIT_AT"),
        (OrdersSettings, "ORDERS_TAX_ROUND", "ORDERS_TAX_ROUNDING"),
    ],
)
def test_a_misspelt_name_is_refused_with_the_right_one(settings, typed, meant):
    with pytest.raises(
        ImproperlyConfigured, match=f"{typed} is not a setting. Did you mean {meant}"
    ):
        settings.parse({typed: "1"})


def test_the_variables_that_kubernetes_adds_are_no_misspelt_settings(load):
    added = [
        "ORDERS_SERVICE_HOST",
        "ORDERS_PORT",
        "RECALC_WEB_PORT_80_TCP_ADDR",
        "ORDERS_DB_SERVICE_PORT",
    ]

    assert not load(**dict.fromkeys(added, "10.0.0.1")).keys() & added


@pytest.mark.parametrize(
    ("word", "meaning"), [("yes", True), (" On ", True), ("0", False), ("No", False)]
)
def test_every_flag_takes_the_same_words(word, meaning):
    assert Policy.parse({"RECALC_AUDIT_REMOTE": word}).audit_remote is meaning
    assert Environment.parse({"DEBUG": word}).debug is meaning
    assert (
        OrdersSettings.parse({"ORDERS_WEBHOOKS_ALLOW_PRIVATE": word}).webhooks_allow_private
        is meaning
    )


def test_processes_that_start_together_agree_on_one_secret(tmp_path):
    with ThreadPoolExecutor(16) as threads:
        secrets = set(threads.map(DataDir(tmp_path).secret, ["key"] * 16))

    assert secrets == {(tmp_path / "key").read_text()}
    assert [file.name for file in tmp_path.iterdir()] == ["key"]


@pytest.mark.parametrize(("files", "mode"), [([], 0o700), (["notes.txt"], 0o755)])
def test_an_existing_directory_is_closed_only_if_it_is_ours_alone(tmp_path, files, mode):
    tmp_path.chmod(0o755)
    for name in files:
        (tmp_path / name).touch()

    database = DataDir(tmp_path).private_file("db.sqlite3")

    assert stat.S_IMODE(tmp_path.stat().st_mode) == mode
    assert stat.S_IMODE(database.stat().st_mode) == 0o600


def test_a_socket_link_that_points_elsewhere_is_refused(tmp_path):
    data = DataDir(tmp_path / ("long" * 30))
    link = data.redis_socket()
    link.unlink()
    link.symlink_to(tmp_path / "other.sock")
    try:
        with pytest.raises(ImproperlyConfigured, match="not this user's link"):
            data.redis_socket()
    finally:
        link.unlink()


def test_json_logs_hold_extra_fields_and_the_exception_on_one_line():
    try:
        raise ValueError("broken")
    except ValueError:
        failure = sys.exc_info()
    extra = {"size": 3, "total": Decimal("1.50"), "request": "GET /?secret"}
    record = logging.getLogger("recalc").makeRecord(
        "recalc", logging.ERROR, "", 0, "a %s\nb", ("\udcff",), failure, extra=extra
    )

    line = JsonFormatter().format(record)

    entry = json.loads(line)
    assert "\n" not in line
    assert (entry["message"], entry["size"], entry["total"]) == ("a \\udcff\nb", 3, "1.50")
    assert entry["exception"].endswith("ValueError: broken")
    assert "request" not in entry
