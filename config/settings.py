"""Every setting comes from the environment; docs/configuration.md lists the variables."""

import shlex
import sys
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import quote

import django_stubs_ext
import environ
from psycopg.conninfo import conninfo_to_dict

from config.datadir import DataDir
from config.environment import Environment, app_settings, variables
from recalc.conf import split_url

django_stubs_ext.monkeypatch()  # lets annotations such as ModelAdmin[Order] run

_env = Environment.parse(variables())

_source = Path(__file__).resolve().parent.parent
_home = _source if (_source / "manage.py").exists() else Path.cwd()
DATA_DIR = Path(_env.data_dir or _home / ".data").expanduser().resolve()
_data = DataDir(DATA_DIR)

# How pages spell a command, so that it works from any directory.
RECALC_COMMAND = shlex.join(
    [sys.executable, str(_source / "manage.py")]
    if (_source / "manage.py").exists()
    else [sys.executable, "-P", "-m", "config"]
)
globals().update(app_settings())

# Security

DEBUG = _env.debug
SECRET_KEY_IS_GENERATED = not _env.secret_key
SECRET_KEY = _env.secret_key or _data.secret("secret_key")
ALLOWED_HOSTS = _env.allowed_hosts.replace(",", " ").split()
DATA_UPLOAD_MAX_MEMORY_SIZE = 10 * 1024 * 1024
DATA_UPLOAD_MAX_NUMBER_FIELDS = 1500  # an order page with a hundred lines
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]

AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
# Counted for a name at one address, so that a stranger cannot lock its owner out.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_CLIENT_IP_CALLABLE = "config.logins.client_address"
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=5)
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_RESET_ON_SUCCESS = AXES_ENABLE_RETRY_AFTER_HEADER = True
AXES_LOCKOUT_TEMPLATE = "admin/locked_out.html"
AXES_DISABLE_ACCESS_LOG = True  # nothing would prune it
AXES_ENABLE_ADMIN = False
AXES_SENSITIVE_PARAMETERS = ["username"]  # people type their password there by mistake

if _env.behind_tls_proxy:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_REDIRECT_EXEMPT = [r"^(healthz|readyz|metrics)$"]  # probes bypass the proxy
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    # HSTS for subdomains, and preloading, bind hosts other than ours: the domain's owner decides.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

# Database

_database: dict[str, Any] = (
    environ.Env.db_url_config(split_url(_env.database_url))
    if _env.database_url
    else {"ENGINE": "django.db.backends.sqlite3", "NAME": str(_data.private_file("db.sqlite3"))}
)
_options_by_engine: dict[str, dict[str, Any]] = {
    "django.db.backends.sqlite3": {
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
        # A deferred transaction that turns into a write fails at once instead of waiting.
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
    },
    "django.db.backends.postgresql": {
        "connect_timeout": 5,
        # For recalc's PreparedStatement alone: see database.py.
        "prepare_threshold": 0 if _env.database_prepare else None,
        # These notice a host that has vanished, which those in timeouts.py cannot.
        "tcp_user_timeout": 20_000,
        "keepalives_idle": 5,
        "keepalives_interval": 5,
        "keepalives_count": 3,
    },
}
_database["OPTIONS"] = _options_by_engine[_database["ENGINE"]] | _database.get("OPTIONS", {})
if "," in _database.get("HOST", ""):
    # django-environ misplaces the ports if a host has none, and leaves the brackets on IPv6.
    _hosts = conninfo_to_dict(_env.database_url.partition("?")[0])
    _database |= {"HOST": _hosts["host"], "PORT": _hosts.get("port", "")}
DATABASES = {
    "default": {
        "CONN_MAX_AGE": None,
        "CONN_HEALTH_CHECKS": True,
        "DISABLE_SERVER_SIDE_CURSORS": True,  # they outlive a transaction, which poolers forbid
        **_database,
    }
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# Redis

REDIS_IS_PRIVATE = not _env.redis_url
RECALC_REDIS_URL = _env.redis_url or f"unix://{quote(str(_data.redis_socket()))}"

# Web

ROOT_URLCONF = "config.urls"
WSGI_APPLICATION = "config.wsgi.application"
INSTALLED_APPS = [
    "config",
    "orders",
    "recalc",
    "axes",
    "ninja",  # serves the API docs' assets, which would otherwise come from a CDN
    "orders.desk.apps.DeskConfig",  # Django's admin
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "orders.api.middleware.api_requests",
    "config.lock_waits.limit_lock_waits",
    "config.middleware.skip_browser_middleware",  # the API, probes and metrics stop here
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "config.middleware.DatabaseOutageMiddleware",
    "axes.middleware.AxesMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # serves the apps' own files, so there is no collectstatic step
USE_I18N = False
USE_TZ = True
TIME_ZONE = "UTC"

# Logging

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
        "json": {"()": "config.logs.JsonFormatter"},
    },
    "filters": {"not_503": {"()": "config.logs.Not503"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": _env.log_format}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "WARNING"},
        "stripe": {"level": "WARNING"},  # it logs each call, and errors that quote the key
        # A 4xx is the client's news, not the operator's.
        "django.request": {"level": "ERROR", "filters": ["not_503"]},
        **{name: {"level": _env.log_level.upper()} for name in ("config", "orders", "recalc")},
    },
}
