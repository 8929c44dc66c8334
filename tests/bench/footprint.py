"""Memory and CPU time: of a live sandbox's own processes, and of reviewing a long log."""
import hashlib
import json
import re
import shutil
import time
from pathlib import Path

from .commands import FILES
from .rig import READ_HOST
from .table import Row, duration, growth_row
from .traffic import MEGABYTE, serve_downloads

EVENTS = 1_000_000
IDLE_SECONDS = 5
LONG_TIMEOUT = 3600

# Each lookup of an allowed name is one event. A window of them is kept in flight.
LOOKUPS = """
import socket, sys
name = b"".join(bytes([len(label)]) + label.encode() for label in sys.argv[2].split("."))
query = bytes.fromhex("000101000001000000000000") + name + bytes.fromhex("0000010001")
resolver = socket.socket(type=socket.SOCK_DGRAM)
resolver.connect((open("/etc/resolv.conf").read().split("nameserver")[1].split()[0], 53))
resolver.settimeout(30)
for _ in range(int(sys.argv[1]) // 50):
    for _ in range(50):
        resolver.send(query)
    for _ in range(50):
        resolver.recv(512)
"""


def _family(pid):
    children = " ".join(path.read_text() for path in Path(f"/proc/{pid}").glob("task/*/children"))
    return [pid, *(member for child in children.split() for member in _family(int(child)))]


def _megabytes(pids, field):
    texts = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    return sum(int(re.search(rf"{field}: +(\d+)", text)[1]) for text in texts) * 1024 / MEGABYTE


def _cpu_seconds(pids):
    paths = (path for pid in pids for path in Path(f"/proc/{pid}").glob("task/*/schedstat"))
    return sum(int(path.read_text().split()[0]) for path in paths) / 1e9


def _idle_share(pids):
    """Of one core, from a second after the last work."""
    time.sleep(1)
    before = _cpu_seconds(pids)
    time.sleep(IDLE_SECONDS)
    return (_cpu_seconds(pids) - before) / IDLE_SECONDS


def idle(rig):
    """CPU time and resident memory, as under `memory`, of a session on those files."""
    count = rig.size(FILES)
    repo = rig.large_repo(count)
    rig.output(rig.sandbox("true"), repo)
    session = rig.lab.session(cwd=repo)
    session.sh("touch part0/module0/file0.c; git status").ok()
    time.sleep(IDLE_SECONDS)
    pids = [*_family(session.pid), rig.lab.inspect()["State"]["Pid"]]
    busy, resident = _idle_share(pids), _megabytes(pids, "Rss")
    session.finish().ok()
    yield Row(f"Idle among {count:,} files: CPU time, resident memory",
              f"{busy:.3%} of a core, {resident:.1f} MB", "", "under 0.1% and 60 MB",
              busy < 0.001 and resident < 60)


def memory(rig):
    """Supervisor, gateway and init: CPU time over five idle seconds; the sum of their resident
    sizes at first, after 5 GB from a `read` host and after a million journalled lookups. That sum
    counts shared libraries once for each process. "Flat" is less than 3 MB of growth.
    """
    serve_downloads(rig)
    rig.lab.write("lookups.py", LOOKUPS)
    session = rig.lab.session()
    session.sh(f"curl -fsS https://{READ_HOST}/1 >/dev/null").ok()
    pids = [*_family(session.pid), rig.lab.inspect()["State"]["Pid"]]

    busy = _idle_share(pids)
    yield Row(f"CPU time of our {len(pids)} processes, idle",
              f"{busy:.3%} of a core", "", "under 0.1%", busy < 0.001)

    size = rig.size(5000)
    resident = [_megabytes(pids, "Rss")]
    for script in (f"curl -fsS https://{READ_HOST}/{size} >/dev/null",
                   f"python3 lookups.py {rig.size(EVENTS)} {READ_HOST}"):
        session.sh(script, LONG_TIMEOUT).ok()
        resident.append(_megabytes(pids, "Rss"))
    shared_once = _megabytes(pids, "Pss")
    session.finish().ok()

    folder = rig.lab.log_dir()
    with open(folder / "events.jsonl", "rb") as lines:
        events = sum(1 for _ in lines)
    shutil.rmtree(folder)
    yield Row(f"Their resident memory: at first, after {size:,} MB, after {events:,} events",
              ", ".join(f"{value:.1f}" for value in resident) +
              f" MB ({shared_once:.1f} MB with shared pages apportioned)", "",
              "under 30 MB, and flat", max(resident) < 30 and resident[-1] < resident[0] + 3)


def _lengthen_journal(rig, count):
    """A real session's journal, with a build's worth of commands added under a valid chain."""
    rig.output(rig.sandbox("sh", "-c", "cc --version"))
    folder, real = rig.lab.log_dir(), rig.lab.events()
    sample = rig.lab.events(type="exec")[-1]

    def events():
        yield from real[:-1]
        for number in range(count - len(real)):
            yield {**sample, "pid": 100 + number,
                   "argv": ["cc", "-O2", "-c", f"src/file{number}.c", "-o", f"file{number}.o"]}
        yield real[-1]

    chain = ""
    with open(folder / "events.jsonl", "w") as journal:
        for seq, event in enumerate(events(), real[0]["seq"]):
            event["seq"] = seq
            del event["hash"]
            line = json.dumps(event, separators=(",", ":"))[:-1]
            chain = hashlib.sha256((chain + line).encode()).hexdigest()
            journal.write(f'{line},"hash":"{chain}"}}\n')
    seal = (folder / "seal").read_text()
    (folder / "seal").write_text(
        re.sub(r"\b[0-9a-f]{64}\b", chain, re.sub(r"\b\d{1,9}\b", str(count), seal, count=1)))
    rig.output([rig.lab.binary, "logs", "--verify", folder.name])
    return folder


def logs(rig):
    """Time and peak memory of `logs` on a real session's journal, lengthened to a million events
    with compiler commands under a valid hash chain.
    """
    count = rig.size(EVENTS)
    small, large = _lengthen_journal(rig, count // 10), _lengthen_journal(rig, count)
    peak = rig.lab.folder / "peak"

    def review(folder):
        return rig.seconds(["time", "-f", "%M", "-o", peak, "sh", "-c",
                            f"exec claude-sandbox logs {folder.name} >/dev/null"])

    tenth, whole = rig.medians(lambda: review(small), lambda: review(large))
    megabytes = int(peak.read_text()) * 1024 / MEGABYTE
    yield Row(f"`logs` on {count:,} events", f"{duration(whole)}, {megabytes:.0f} MB", "",
              "under 2 s and 64 MB", whole < 2 and megabytes < 64)
    yield growth_row(f"`logs` on {count // 10:,} and {count:,} events", tenth, whole)
