"""The user's home as release 0.1 left it, and the one place where that home can lie.

Paths are hashed into the names of projects, into trust records and into each log's chain. So the
fixture is made and opened under the same path, and not a byte of it has to be rewritten.
"""
import contextlib
import fcntl
import shutil
from pathlib import Path

from .bench import CHECKOUT
from .lab import Lab

ARCHIVE = CHECKOUT / "tests/fixtures/release-0.1.tar.gz"
PLACE = Path("/var/tmp/claude-sandbox-lab/release-0.1")
NOTES = "notes.json"  # in the home: what the release printed, and what it was given


@contextlib.contextmanager
def lab_in_place(bench):
    """Runs that share a machine take turns."""
    PLACE.parent.mkdir(exist_ok=True)
    with open(f"{PLACE}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(PLACE, ignore_errors=True)
        with contextlib.closing(Lab(bench, folder=PLACE)) as lab:
            del lab.env["ANTHROPIC_API_KEY"]
            lab.env["TZ"] = "UTC"  # a review shows local times
            yield lab
