import fcntl
import signal
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, call_command
from django.db import OperationalError, connections
from kombu.exceptions import OperationalError as BrokerError

from config.celery import app
from config.datadir import DataDir
from config.local import services, welcome
from config.local.ports import require_free_port
from config.local.supervisor import Supervisor
from config.startup import describe_database, describe_redis


class Command(BaseCommand):
    help = (
        "Migrate, then run the web server, a worker, Flower and, unless REDIS_URL is set, a "
        "private Redis, all on loopback."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=8000, help="default: %(default)s")
        parser.add_argument("--flower-port", type=int, default=5555, help="default: %(default)s")
        parser.add_argument(
            "--samples", action="store_true", help="add a few sample orders to a new database"
        )

    def handle(self, *, port: int, flower_port: int, samples: bool, **_: Any) -> None:
        interrupt_on_signals()
        with suppress(KeyboardInterrupt), sole_use_of_data_dir(), Supervisor() as supervisor:
            if port == flower_port:
                raise CommandError("--port and --flower-port must differ.")
            require_free_port(services.HOST, port, "--port")
            require_free_port(services.HOST, flower_port, "--flower-port")
            if settings.REDIS_IS_PRIVATE:
                supervisor.start(services.redis())
            require_redis()
            migrate()
            supervisor.start(services.web(port, flower_port), services.worker())
            supervisor.start(services.flower(flower_port))  # it looks for workers as it starts
            # Last, so that no failure can come between making the token and showing it.
            credentials = welcome.set_up_new_database(samples=samples)
            connections.close_all()
            url = f"http://{services.HOST}"
            self.stdout.write(welcome.banner(f"{url}:{port}", f"{url}:{flower_port}/", credentials))
            self.stdout.flush()
            supervisor.keep_running()


def interrupt_on_signals() -> None:
    """Treat SIGTERM, and a closed terminal unless under nohup, like Ctrl-C."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` leaves it ignored
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)


@contextmanager
def sole_use_of_data_dir() -> Iterator[None]:
    data = DataDir(settings.DATA_DIR)
    with data.private_file("up.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CommandError(
                f"Another `up` is already running on {data.path}. Stop it, or set DATA_DIR to "
                "another directory for a second, separate stack."
            ) from None
        try:
            yield
        finally:
            data.redis_socket().unlink(missing_ok=True)  # for a long DATA_DIR, the link in /tmp


def require_redis() -> None:
    try:
        with app.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
    except BrokerError as error:
        raise CommandError(f"Cannot use Redis at {describe_redis()}: {error}") from error


def migrate() -> None:
    try:
        call_command("migrate", interactive=False, verbosity=0)
    except OperationalError as error:
        raise CommandError(f"Cannot use {describe_database()}: {error}") from error
