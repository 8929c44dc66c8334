"""What the terminal client adds between a key and its echo, and to a flood of output."""
import contextlib
import os
import select
import statistics
import subprocess
import time

from .table import Row, duration

PATIENCE = 60


def _await(master, mark):
    tail = b""
    while mark not in tail:
        assert select.select([master], [], [], PATIENCE)[0], f"no {mark!r} on the terminal"
        tail = tail[-len(mark):] + os.read(master, 1 << 16)


@contextlib.contextmanager
def _on_terminal(rig, argv):
    """Yields the terminal once the command has said READY. It is to end at a full stop."""
    lab, (master, slave) = rig.lab, os.openpty()
    os.fchown(slave, lab.uid, -1)
    with subprocess.Popen(["setsid", "--ctty", *argv], stdin=slave, stdout=slave, stderr=slave,
                          cwd=lab.repo, env={**lab.env, "TERM": "xterm-256color"}, user=lab.uid,
                          group=lab.gid, extra_groups=[lab.engine.group]) as program:
        try:
            _await(master, b"READY")
            yield master
            os.write(master, b".")
            assert program.wait(PATIENCE) == 0
        finally:
            program.kill()
            os.close(master)
            os.close(slave)


def _contenders(rig, script):
    command = "bash", "-c", f"stty raw -echo; printf READY; {script}"
    plain = rig.docker(*command)
    return rig.sandbox(*command), [*plain[:2], "-it", *plain[2:]]


def echo(rig):
    """The median time from writing a key on a terminal until a shell inside has written it back,
    for 500 keys, 5 ms apart.
    """
    count = rig.size(500)

    def measure(argv):
        delays = []
        with _on_terminal(rig, argv) as terminal:
            for _ in range(count):
                time.sleep(0.005)  # as between keys, everything has gone to sleep again
                started = time.perf_counter()
                os.write(terminal, b"a")
                _await(terminal, b"a")
                delays.append(time.perf_counter() - started)
        return statistics.median(delays)

    ours, plain = _contenders(rig, 'while read -rN1 key && [ "$key" != . ]; do printf $key; done')
    ours, plain = rig.medians(lambda: measure(ours), lambda: measure(plain))
    yield Row("A keystroke's echo", f"{duration(ours)} ({(ours - plain) * 1000:+.2f} ms)",
              f"`docker run -it` {duration(plain)}", "under 1 ms added", ours - plain < 0.001)


def flood(rig):
    """The time until the last of 500,000 short lines has reached the terminal. Ours are filtered,
    and go through the emulator too.
    """
    count = rig.size(500_000)

    def measure(argv):
        with _on_terminal(rig, argv) as terminal:
            started = time.perf_counter()
            os.write(terminal, b"g")
            _await(terminal, b"DONE")
            return time.perf_counter() - started

    ours, plain = _contenders(
        rig, f"read -rN1; seq -f $'compiling unit %g of a large build\\r' {count}; printf DONE; "
             "read -rN1")
    ours, plain = rig.medians(lambda: measure(ours), lambda: measure(plain))
    yield Row(f"{count:,} lines on a terminal", f"{duration(ours)} ({count / ours:,.0f} a second)",
              f"`docker run -it` {duration(plain)}", "over 100,000 a second", count / ours > 1e5)
