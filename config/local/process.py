"""A child process that cannot outlive its parent, and takes its own children with it."""

import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

# The keeper leads the child's process group and reads a pipe that only we hold. However we end,
# even by kill -9, the pipe closes and the keeper kills the whole group.
KEEPER = ("/bin/sh", "-c", "trap '' HUP INT TERM; read -r _; kill -s KILL 0")


class Child:
    """Runs `command` in a process group of its own, where Ctrl-C does not reach it directly."""

    def __init__(self, command: Sequence[str | Path], **popen_options: Any) -> None:
        self._keeper = subprocess.Popen(KEEPER, stdin=subprocess.PIPE, process_group=0)
        try:
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, process_group=self._keeper.pid, **popen_options
            )
        except OSError:
            self._keeper.communicate()
            raise
        self.pid = self._process.pid

    @property
    def returncode(self) -> int | None:
        """The exit status, or None while the process runs."""
        return self._process.poll()

    def signal(self, number: int) -> None:
        """Signal the process itself, not its children."""
        self._process.send_signal(number)

    def wait(self, timeout: float = 60) -> int:
        return self._process.wait(timeout)

    def terminate(self, timeout: float = 60) -> int:
        """Ask the process to stop, then `reap` it."""
        self.signal(signal.SIGTERM)
        return self.reap(timeout)

    def reap(self, timeout: float = 60) -> int:
        """Allow the process `timeout` seconds to end, kill what is left and return its status."""
        with suppress(subprocess.TimeoutExpired):
            self.wait(timeout)
        return self.kill()

    def kill(self) -> int:
        """Kill the process and its children at once, and return the exit status."""
        if self._keeper.returncode is None:
            self._keeper.communicate()
        self._process.kill()
        return self._process.wait()
