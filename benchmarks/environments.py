"""A virtualenv for each peer, kept in the user's cache so that no peer is ever a dependency."""

import os
import subprocess
import venv
from functools import cache
from pathlib import Path

from tests.support.stack import ROOT

PINS = Path(__file__).parent / "programs" / "pins"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "order-recalc" / "peers"


def own_pins(peer: str) -> list[str]:
    return (PINS / f"{peer}.txt").read_text().splitlines()


@cache
def python_of(peer: str) -> Path:
    """Install the product's pins, so that shared libraries are equal, overlaid by the peer's."""
    pins = (ROOT / "requirements.txt").read_text().splitlines() + own_pins(peer)
    wanted = "\n".join({pin.partition("==")[0].lower(): pin for pin in pins}.values())
    home = CACHE / peer
    python, asked, installed = home / "bin" / "python", home / "asked.txt", home / "installed.txt"
    if not installed.exists() or installed.read_text() != wanted:
        print(f"Installing {peer} into {home}")
        if not installed.exists():
            venv.create(home, clear=True, symlinks=True, with_pip=True)
        asked.write_text(wanted)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", asked], check=True)
        asked.replace(installed)
    return python
