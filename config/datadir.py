"""The directory that holds the SQLite file, the private Redis's socket and generated secrets."""

import hashlib
import os
import secrets
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured

REDIS_SOCKET = "redis.sock"
LONGEST_SOCKET_PATH = 103  # bytes on macOS; Linux allows 107


@dataclass(frozen=True)
class DataDir:
    """Made on first use, so a deployment that brings its own servers and key never needs it."""

    path: Path

    def create(self) -> Path:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            # A directory that holds other things keeps its mode; our files are private anyway.
            if self.path.stat().st_uid == os.getuid() and not any(self.path.iterdir()):
                self.path.chmod(0o700)
        except OSError as error:
            raise ImproperlyConfigured(
                f"Cannot use {self.path} as DATA_DIR: {error.strerror}."
            ) from error
        return self.path

    def private_file(self, name: str) -> Path:
        file = self.create() / name
        # Never open an existing file: closing it would drop this process's SQLite locks.
        if not file.exists():
            file.touch(mode=0o600)
        return file

    def secret(self, name: str, size: int = 40) -> str:
        """Return the secret kept in the file `name`, made of `size` random bytes the first time."""
        file = self.create() / name
        if not file.exists():
            # Linking a finished draft makes processes that start together agree on one secret.
            with tempfile.NamedTemporaryFile("w", dir=self.path) as draft:
                draft.write(secrets.token_urlsafe(size))
                draft.flush()
                os.fsync(draft.fileno())
                with suppress(FileExistsError):
                    os.link(draft.name, file)
        return file.read_text().strip()

    def redis_socket(self) -> Path:
        """Return a path to the private Redis's socket that is short enough to connect to."""
        socket = self.create() / REDIS_SOCKET
        if len(bytes(socket)) <= LONGEST_SOCKET_PATH:
            return socket
        # Not TMPDIR, which may be long itself or differ between terminals.
        digest = hashlib.sha256(bytes(socket)).hexdigest()[:16]
        link = Path(f"/tmp/order-recalc-{os.getuid()}-{digest}.sock")  # noqa: S108
        with suppress(FileExistsError):
            link.symlink_to(socket)
        if link.lstat().st_uid != os.getuid() or link.resolve() != socket.resolve():
            raise ImproperlyConfigured(
                f"{link} is not this user's link to {socket}. Remove it, or use a shorter DATA_DIR."
            )
        return link
