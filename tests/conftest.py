"""Every pytest process has its own Redis, database and DATA_DIR, whatever the environment says.

    pytest                        # SQLite, in a file, so that threads can share it
    pytest --database=postgresql

Tests in this process use pytest-django's `db` and `transactional_db`, and start with an empty
Redis (`redis_server`). For real web servers and workers, see tests/support/stack.py.
"""

import os
import signal
import tempfile
from contextlib import ExitStack
from pathlib import Path

import hypothesis
import pytest

from tests.support import programs
from tests.support.servers import PostgresServer, RedisServer
from tests.support.stack import Stack, clean_environment

pytest_plugins = ["tests.support.browser", "tests.support.lab.fixtures"]

REDIS = pytest.StashKey[RedisServer]()
POSTGRES = pytest.StashKey[PostgresServer]()

# Slow acceptance files and tests, of Redis, other programs and start-up. The integration tests run
# the same SQL on both databases.
ON_ONE_DATABASE = {
    *("test_engine_services", "test_files", "test_flower_defaults", "test_generated_client"),
    *("test_pricing_settings", "test_redis_outages", "test_spreadsheet", "test_stripe_workers"),
    *("test_up", "test_watching", "test_the_load_client_reports_each_answer"),
    "test_a_token_from_the_admin_creates_an_order_on_the_docs_page",
    "test_an_error_reaches_sentry_once_with_its_job_and_key",
}

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--database", choices=["sqlite", "postgresql"], default="sqlite")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    """Point Django at private servers before pytest-django loads the settings."""
    on_postgresql = config.option.database == "postgresql"
    for program in ("redis-server", "postgres") if on_postgresql else ("redis-server",):
        if not programs.find(program):
            raise pytest.UsageError(f"These tests need {program}, which is not installed.")
    # Under nohup or a shell's `&` these are ignored, and the programs under test would inherit it.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for name in os.environ.keys() - clean_environment().keys():
        del os.environ[name]
    # Bytecode saves each web server, worker and command from compiling the product again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if config.option.numprocesses:
        return  # this process only hands out tests; each xdist worker starts its own servers

    cleanup = ExitStack()
    config.add_cleanup(cleanup.close)
    data_dir = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="order-recalc-")))
    config.stash[REDIS] = cleanup.enter_context(RedisServer())
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    os.environ["DATA_DIR"] = str(data_dir)
    os.environ["REDIS_URL"] = config.stash[REDIS].url
    if on_postgresql:
        postgres = config.stash[POSTGRES] = PostgresServer()
        cleanup.callback(postgres.close)
        # A test's own transaction may stand idle for long.
        patient = "options=-c%20idle_in_transaction_session_timeout%3D0"
        os.environ["DATABASE_URL"] = f"{postgres.url}?{patient}"

    from django.conf import settings

    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]  # quick logins
    settings.WHITENOISE_AUTOREFRESH = True  # or each test client would list every static file
    if not on_postgresql:
        settings.DATABASES["default"]["TEST"] = {"NAME": str(data_dir / "test.sqlite3")}


def pytest_itemcollected(item):
    """Mark the tests that are worth running again on the other database."""
    if item.path.parent.name == "acceptance" and {item.path.stem, item.name} & ON_ONE_DATABASE:
        return
    if "database" in item.fixturenames or _uses_orm(item):
        item.add_marker("uses_database")


def _uses_orm(item):
    fixtures = {"db", "transactional_db", "live_server"} & set(item.fixturenames)
    return bool(fixtures or item.get_closest_marker("django_db"))


def pytest_report_header(config):
    return f"database: {config.option.database}"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        report.sections += [("Stack logs", s.logs()) for s in Stack.open_stacks if s.processes]
    return report


@pytest.hookimpl(wrapper=True)
def pytest_report_to_serializable():
    """xdist crashes on a lone surrogate in a report, and tests of bad input log some."""
    return _escape_surrogates((yield))


def _escape_surrogates(value):
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, dict):
        return {key: _escape_surrogates(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_escape_surrogates, value))
    return value


@pytest.fixture(scope="session", autouse=True)
def measuring():
    """Measuring coverage slows a process's start, so only the shared stack gets this variable."""
    name = "COVERAGE_PROCESS_CONFIG"
    return {name: os.environ.pop(name)} if name in os.environ else {}


@pytest.fixture(scope="session")
def database(pytestconfig):
    """The kind of database under test: "sqlite" or "postgresql"."""
    return pytestconfig.option.database


@pytest.fixture(scope="session")
def django_db_modify_db_settings(pytestconfig):
    """Start PostgreSQL only once a test needs a database in this process."""
    if POSTGRES in pytestconfig.stash:
        pytestconfig.stash[POSTGRES].start()


@pytest.fixture
def redis_server(pytestconfig):
    """This process's Redis, emptied. A test may stop or freeze it; it is restored afterwards."""
    server = pytestconfig.stash[REDIS]
    server.client.flushall()
    yield server
    server.thaw()
    server.start()


@pytest.fixture(autouse=True)
def _empty_redis_with_the_database(request):
    if _uses_orm(request.node):
        request.getfixturevalue("redis_server")


@pytest.fixture
def make_stack(database):
    """Make stacks on the database under test: `make_stack(env={...})`."""
    with ExitStack() as stacks:
        yield lambda env=None, **options: stacks.enter_context(Stack(database, env, **options))


# Not for the session: left idle, its worker would cost more than it takes to start another.
@pytest.fixture(scope="module")
def stack(database, measuring):
    """A stack with default settings, a web server and one worker, shared by a file's tests."""
    with Stack(database, measuring) as shared:
        shared.start_web()
        shared.start_worker()
        yield shared
