"""The four programs that `manage.py up` runs, and how to tell that each is ready."""

import os
import shutil
import socket
import sys
from pathlib import Path

from django.conf import settings
from django.core.management import CommandError
from kombu.exceptions import OperationalError

from config.celery import app
from config.datadir import REDIS_SOCKET, DataDir
from config.local.ports import is_listening
from config.local.supervisor import Service

HOST = "127.0.0.1"


def redis() -> Service:
    """A Redis with no TCP port and nothing on disk: the database holds all that matters."""
    path = os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])
    program = shutil.which("redis-server", path=path) or shutil.which("valkey-server", path=path)
    if program is None:
        raise CommandError(
            "Neither redis-server nor valkey-server is on PATH. Install one, or set REDIS_URL to "
            "a running Redis. In a checkout, ./run installs one for you."
        )
    data = DataDir(settings.DATA_DIR)
    log_file = data.private_file("redis.log")
    options = {
        "port": "0",
        "unixsocket": REDIS_SOCKET,  # relative, so that it fits however long DATA_DIR is
        "unixsocketperm": "700",
        "save": "",
        "loglevel": "warning",
        # Its advice on kernel settings and passwords does not apply, and would alarm a newcomer.
        "logfile": str(log_file),
    }
    arguments = [word for name, value in options.items() for word in (f"--{name}", value)]
    address = str(data.redis_socket())
    return Service(
        "Redis",
        [program, *arguments],
        lambda: is_listening(address),
        cwd=data.path,
        messages=f"in {log_file}",
    )


def web(port: int, flower_port: int) -> Service:
    return Service(
        "The web server",
        _manage("serve", f"--host={HOST}", f"--port={port}"),
        lambda: is_listening((HOST, port)),
        {"RECALC_FLOWER_URL": f"http://{HOST}:{flower_port}/"} | _environment(),
    )


def worker() -> Service:
    # Not Celery's default name, which a worker in a second terminal will take.
    name = f"up{os.getpid()}@{socket.gethostname()}"

    def answers() -> bool:
        try:
            return bool(app.control.ping([name], timeout=0.25))
        except OperationalError:
            return False

    command = _manage("celery", "--quiet", "worker", f"--hostname={name}", "--without-mingle")
    return Service("The worker", command, answers, _environment())


def flower(port: int) -> Service:
    return Service(
        "Flower",
        _manage("celery", "--quiet", "flower", f"--address={HOST}", f"--port={port}"),
        lambda: is_listening((HOST, port)),
        _environment(),
    )


def _manage(*arguments: str) -> list[str]:
    # -P keeps a `config` or `orders` in the user's current directory from shadowing ours.
    return [sys.executable, "-P", "-m", "config", *arguments]


def _environment() -> dict[str, str]:
    import_path = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, import_path))}
