"""Checks on TCP ports, made before starting a server so that a clash gets a clear message."""

import errno
import socket

from django.core.management import CommandError


def require_free_port(host: str, port: int, option: str) -> None:
    """Refuse a port that is taken. Granian would otherwise share it with another Granian."""
    if not 0 < port < 65536:
        raise CommandError(f"{option} must be from 1 to 65535, not {port}.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise CommandError(
                f"Port {port} is in use. Stop the program that has it, or choose another "
                f"with {option}."
            ) from error
        raise CommandError(f"Cannot listen on {host}:{port}: {error.strerror}") from error


def is_listening(address: tuple[str, int] | str) -> bool:
    """Whether something accepts connections at a (host, port) or at a Unix socket's path."""
    with socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET) as probe:
        probe.settimeout(1)
        return probe.connect_ex(address) == 0
