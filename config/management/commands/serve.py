import faulthandler
import gc
import logging
import multiprocessing
import os
import signal
import threading
import time
from argparse import ArgumentParser
from typing import Any
from wsgiref.types import WSGIApplication

from django.conf import settings
from django.core.management import BaseCommand, CommandError
from django.db import connections
from django.urls import get_resolver
from granian.constants import HTTPModes, Interfaces
from granian.log import LogLevels
from granian.server import Server

from config.local.ports import require_free_port
from config.retired_threads import close_connections_of_retired_threads
from config.startup import log_backends
from recalc.policy import Policy

SHUTDOWN_SECONDS = 35  # a request may wait 30 s for totals


class Command(BaseCommand):
    help = "Run the production web server: the API, the admin and its static files."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
        parser.add_argument("--port", type=int, default=8000, help="default: %(default)s")
        parser.add_argument(
            "--workers", type=int, default=1, help="web processes; default: %(default)s"
        )

    def handle(self, *, host: str, port: int, workers: int, **_: Any) -> None:
        if workers < 1:
            raise CommandError("--workers must be at least 1.")
        host = "127.0.0.1" if host == "localhost" else host  # Granian takes no names
        require_free_port(host, port, "--port")
        log_backends(f"The web server on {host}:{port}")
        logging.getLogger("_granian").addFilter(is_worth_saying)
        connections.close_all()  # this process only supervises
        Server(
            "config.wsgi:application",
            address=host,
            port=port,
            interface=Interfaces.WSGI,
            http=HTTPModes.http1,
            websockets=False,
            workers=workers,
            blocking_threads=Policy.configured().web_threads,
            respawn_failed_workers=True,
            workers_kill_timeout=SHUTDOWN_SECONDS,
            log_level=LogLevels.warning,
            log_dictconfig={**settings.LOGGING, "loggers": {"_granian": {}}},
        ).serve(target_loader=load_application, wrap_loader=False)


def is_worth_saying(record: logging.LogRecord) -> bool:
    """Granian warns of more threads than cores, but ours mostly wait, for totals or a commit."""
    return not record.getMessage().startswith("Configuration allows spawning")


def load_application() -> WSGIApplication:
    """Start one web process, which must not hold on to the port if its parent is killed."""
    from config.wsgi import application  # isort: skip - it sets Django up
    from config.bodies import receive_bodies_first, sending_whole

    faulthandler.enable()  # Granian replaces a process that crashes, without saying why
    get_resolver().url_patterns  # noqa: B018 - imports every view before the first request
    gc.freeze()  # what is imported stays, so no collection need search it
    threading.Thread(target=stop_with_parent, daemon=True).start()
    close_connections_of_retired_threads()
    # `drop_ended_connection` does as well, and saves each request a round trip.
    settings.DATABASES["default"]["CONN_HEALTH_CHECKS"] = False
    receive_bodies_first()
    return sending_whole(application)


def stop_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        # Repeated, since Granian can miss a signal that comes while it starts.
        for _ in range(SHUTDOWN_SECONDS):
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(1)
        os._exit(1)
