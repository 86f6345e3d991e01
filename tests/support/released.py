"""The source of each release, from git. Add a release here, and tests/upgrade covers it."""

import compileall
import subprocess
from pathlib import Path

from tests.support.programs import give_up, require
from tests.support.stack import ROOT

RELEASES = {"0.1.0": "88ac40c"}


def unpack_release(version: str, directory: Path) -> Path:
    """Skips the test where the history lacks the release, or fails it under REQUIRE_ALL."""
    command = [require("git"), "archive", RELEASES[version]]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        give_up(f"{version} needs git's whole history: {archive.stderr.decode().strip()}")
    subprocess.run(["tar", "-x", "-C", directory], input=archive.stdout, check=True)
    compileall.compile_dir(directory, quiet=1)  # once, where processes may not write bytecode
    return directory
