"""A sandbox on an engine that is reached through ssh, beside `docker run` on that same engine."""
import contextlib
import os
import statistics
from pathlib import Path

from lab.bench import GROUP_ID, USER_ID
from lab.lab import Lab
from lab.link import LAB_ADDRESS
from lab.remote_engine import RemoteEngine

from .commands import c_sources, timed, warm_seconds
from .rig import ALLOW_HOST, IMAGE
from .table import Row, duration, ratio_row
from .traffic import MEGABYTE, serve_downloads

DELAYS_MS = (0, 50)
LIMITED_MBIT = 100
DIRECT_HOST = "direct.bench.example"
NOISE_SECONDS = 0.005  # what an exec may take beyond its round trip


@contextlib.contextmanager
def _elsewhere(rig):
    """Gives the rig a lab on the remote engine. That has a mount of /srv in place of our files."""
    usual = rig.lab
    with contextlib.closing(Lab(usual.bench)) as rig.lab:
        try:
            rig.configure()
            rig.lab.write("ca.pem", rig.lab.authority.pem)
            rig.lab.write("spawn.c", Path(__file__).with_name("spawn.c").read_text())
            remote = RemoteEngine(rig.lab)
            remote.sh(f"install -d -o {USER_ID} /srv/work").ok()
            yield remote
        finally:
            rig.lab = usual


def _send(rig, folder):
    """Puts a copy of the folder where `_docker` works."""
    rig.output(["bash", "-o", "pipefail", "-c", 'tar -c --exclude=.git . | "$@"', "-",
                *_docker("tar", "-x", flags=["-i"])], folder)


def _docker(*command, flags=()):
    return ["docker", "run", "--rm", *flags, "--network=host", "--volume=/srv/work:/work",
            f"--user={USER_ID}:{GROUP_ID}", "--workdir=/work",
            f"--add-host={DIRECT_HOST}:{LAB_ADDRESS}", "--env=SSL_CERT_FILE=/work/ca.pem",
            "--entrypoint=", IMAGE, *command]


def _link(delay_ms, rate_mbit=0):
    return f"over ssh, {delay_ms} ms" + (f", {rate_mbit} Mbit/s" if rate_mbit else "")


def remote_start(rig):
    """As `start`."""
    count = rig.size(2000)
    repo = rig.large_repo(count)
    with _elsewhere(rig) as remote:
        for delay_ms in DELAYS_MS:
            remote.shape(delay_ms)
            times = warm_seconds(rig, (rig.sandbox("true"), repo), (_docker("true"), repo))
            yield ratio_row(f"Warm run of `true` among {count:,} files, {_link(delay_ms)}",
                            *times, 1.5)


def remote_download(rig):
    """As `download`, from an `allow` host. "Direct" uses the same link, without ssh. Both fetch
    from the user's side of the link, so that all bytes cross it once.
    """
    with _elsewhere(rig) as remote:
        serve_downloads(rig)
        rig.lab.serve(DIRECT_HOST, rig.lab.sites[ALLOW_HOST].app, address=LAB_ADDRESS)
        _send(rig, rig.lab.repo)

        def speed(contender, host, size):
            argv = contender("curl", "-fsS", "-o", "/dev/null", "-w", "%{speed_download}",
                             f"https://{host}/{size}")
            return lambda: float(rig.output(argv)) / MEGABYTE

        for delay_ms in DELAYS_MS:
            for rate_mbit, size in (0, rig.size(1000)), (LIMITED_MBIT, rig.size(100)):
                remote.shape(delay_ms, rate_mbit)
                ours, direct = rig.medians(speed(rig.sandbox, ALLOW_HOST, size),
                                           speed(_docker, DIRECT_HOST, size))
                yield Row(f"{size:,} MB of HTTPS, {_link(delay_ms, rate_mbit)}",
                          f"{ours:.1f} MB/s ({ours / direct:.2f})", f"direct {direct:.1f} MB/s",
                          "at least 0.5", ours >= 0.5 * direct)


# Prints the seconds of each exec, from the server's first answer to the end of the transfer.
DURING = """
    {} -fsS -D /tmp/begun -o /dev/null & transfer=$!
    until [ -s /tmp/begun ] || ! kill -0 $transfer; do sleep 0.05; done
    ./spawn 1
    while kill -0 $transfer 2>/dev/null; do ./spawn 1; done
    wait $transfer"""


def _take_upload(connection):
    connection.recv(MEGABYTE)
    connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
    end = b""
    while not end.endswith(b"0\r\n\r\n") and (piece := connection.recv(MEGABYTE)):
        end = (end + piece[-5:])[-5:]
    connection.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")


def remote_execs(rig):
    """The median time of a fork and exec: idle, while 1 GB comes in, and while 1 GB goes out. A
    download stands in the way of the verdict, and an upload in that of the report.
    """
    size = rig.size(1000)
    idle = "for _ in {1..20}; do ./spawn 1; done"
    download = DURING.format(f"curl https://{ALLOW_HOST}/{size}")
    upload = DURING.format(f"head -c {size}MB /dev/zero | curl -T - https://{ALLOW_HOST}/file")

    def each(contender, script, serve=lambda: None):
        def measure():
            serve()
            times = rig.output(contender("bash", "-ec", script))
            return statistics.median(map(float, times.split()))
        return measure

    with _elsewhere(rig) as remote:
        _send(rig, rig.lab.repo)
        for contender in rig.sandbox, _docker:
            rig.output(contender("cc", "-O2", "-o", "spawn", "spawn.c"))
        for delay_ms in DELAYS_MS:
            remote.shape(delay_ms)
            plain, *ours = rig.medians(
                each(_docker, idle), each(rig.sandbox, idle),
                each(rig.sandbox, download, lambda: serve_downloads(rig)),
                each(rig.sandbox, upload,
                     lambda: rig.lab.serve_tcp(ALLOW_HOST, _take_upload, port=443, tls=True)))
            states = "idle", f"while {size:,} MB come in", f"while {size:,} MB go out"
            for state, seconds in zip(states, ours):
                added = seconds - plain
                yield Row(f"Fork and exec, {state}, {_link(delay_ms)}",
                          f"{duration(seconds)} ({added * 1000:+.1f} ms)",
                          f"`docker run`, idle, {duration(plain)}",
                          f"one round trip added, within {NOISE_SECONDS * 1000:g} ms",
                          added <= delay_ms / 1000 + NOISE_SECONDS)


def remote_build(rig):
    """As `build`, with one job and with four for each core, with and without `--run-ahead`."""
    repo, make, count = c_sources(rig, "remote-sources", rig.size(40))
    with _elsewhere(rig) as remote:
        _send(rig, repo)

        def inside(argv):
            def measure():
                start, end = map(float, rig.output(argv, repo).split())
                return end - start
            return measure

        for delay_ms in DELAYS_MS:
            remote.shape(delay_ms)
            for jobs in 1, 4 * os.cpu_count():
                command = timed(f"{make} -j{jobs}")
                ours, ahead, plain = rig.medians(
                    inside(rig.sandbox(*command)),
                    inside(rig.sandbox(*command, flags=["--run-ahead"])), inside(_docker(*command)))
                work = f"`make -j{jobs}` of {count} C files, {_link(delay_ms)}"
                yield ratio_row(work, ours, plain, None)
                yield ratio_row(f"The same with `--run-ahead`, {_link(delay_ms)}",
                                ahead, plain, 1.2)
