"""Closes the database connection of each idle web thread that Granian retires.

Left alone, it would stay open until garbage collection. Nothing here runs on the thread that is
ending: before Python 3.12.4, closing a SQLite connection there crashes the process.
"""

from queue import SimpleQueue
from threading import Thread, local
from typing import Any
from weakref import ref

from django.core.signals import request_started
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper


class _Lifetime:
    """Only its thread refers to it, so it ends when the thread does."""


_thread = local()
_connections: dict[ref[_Lifetime], BaseDatabaseWrapper] = {}
_ended: SimpleQueue[ref[_Lifetime]] = SimpleQueue()


def close_connections_of_retired_threads() -> None:
    request_started.connect(_note_thread)
    Thread(target=_close_connections, name="retired-threads", daemon=True).start()


def _note_thread(**_: Any) -> None:
    if not hasattr(_thread, "lifetime"):
        _thread.lifetime = _Lifetime()
        _connections[ref(_thread.lifetime, _ended.put)] = connections[DEFAULT_DB_ALIAS]


def _close_connections() -> None:
    while True:
        connection = _connections.pop(_ended.get())
        connection.inc_thread_sharing()
        connection.close()
