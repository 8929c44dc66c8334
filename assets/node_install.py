"""Prints the folder of programs of a Node.js release, fetching it first if need be.

    node_install.py VERSION

VERSION is as in an .nvmrc. Releases are kept where nvm keeps them, so the two share them.
A download is checked against the SHA-256 that is published beside it.
"""
from __future__ import annotations

import hashlib
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

MIRROR = os.environ.get("NVM_NODEJS_ORG_MIRROR", "https://nodejs.org/dist")
RELEASES = Path(os.environ.get("NVM_DIR") or Path.home() / ".nvm") / "versions/node"
ARCHITECTURES = {"x86_64": "x64", "aarch64": "arm64"}
SILENCE_SECONDS = 60


def fetch(path: str) -> bytes:
    with urllib.request.urlopen(f"{MIRROR}/{path}", timeout=SILENCE_SECONDS) as reply:
        return bytes(reply.read())


def has_number(release: str, wanted: str) -> bool:
    number = re.sub(r"^v|(\.[x*])+$", "", wanted)
    return f"{release}.".startswith(f"v{number}.")


def suits(release: str, lts_name: str | bool, wanted: str) -> bool:
    if wanted.startswith("lts/"):
        return bool(lts_name) and wanted[4:].lower() in ("*", str(lts_name).lower())
    return wanted in ("node", "stable", "latest") or has_number(release, wanted)


def newest(releases: list[str]) -> str | None:
    ranked = sorted(releases, key=lambda name: [int(part) for part in re.findall(r"\d+", name)])
    return ranked[-1] if ranked else None


def install(release: str) -> None:
    name = f"node-{release}-linux-{ARCHITECTURES.get(platform.machine(), platform.machine())}"
    print(f"claude-sandbox: fetching Node.js {release}", file=sys.stderr)
    archive = fetch(f"{release}/{name}.tar.xz")
    sums = fetch(f"{release}/SHASUMS256.txt").decode().splitlines()
    if f"{hashlib.sha256(archive).hexdigest()}  {name}.tar.xz" not in sums:
        raise ValueError(f"{name}.tar.xz does not have the checksum that is published for it")
    RELEASES.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=RELEASES.parent) as draft:
        subprocess.run(["tar", "-xJ", "--no-same-owner", "-C", draft], input=archive, check=True)
        try:
            Path(draft, name).rename(RELEASES / release)
        except OSError:
            if not (RELEASES / release).is_dir():  # else another process was quicker
                raise


def provide(wanted: str) -> Path:
    present = [path.name for path in RELEASES.glob("v*") if has_number(path.name, wanted)]
    release = newest(present) or newest([each["version"] for each in json.loads(fetch("index.json"))
                                         if suits(each["version"], each["lts"], wanted)])
    if not release:
        raise ValueError("there is no such release")
    if not (RELEASES / release).is_dir():
        install(release)
    return RELEASES / release / "bin"


if __name__ == "__main__":
    try:
        print(provide(sys.argv[1]))
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"claude-sandbox: cannot fetch Node.js {sys.argv[1]}: {error}")
