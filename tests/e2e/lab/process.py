"""Programs that a test has started: on pipes, on a terminal, or as a sandbox that takes scripts."""
import contextlib
import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import termios
import threading
import time
from dataclasses import dataclass

from .cursor import Cursor

# Waits end as soon as their condition holds, so this only bounds a test that is failing.
TIMEOUT = 90
ENDING_TIMEOUT = 10


def wait_until(condition, what="the condition", timeout=TIMEOUT):
    """Poll until `condition()` is true, and return its value. `what` may be a function."""
    deadline, pause = time.monotonic() + timeout, 0.002
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what() if callable(what) else what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value


def kill_and_wait(pid):
    """A killed process holds its locks until its last thread has gone, which kill() precedes."""
    with open(os.pidfd_open(pid)) as process:
        signal.pidfd_send_signal(process.fileno(), signal.SIGKILL)
        assert select.select([process], [], [], TIMEOUT)[0], f"process {pid} survives SIGKILL"


def is_alive(pid):
    """An orphan may stay a zombie for ever, where nothing reaps it."""
    try:
        with open(f"/proc/{pid}/stat") as status:
            return status.read().rpartition(") ")[2][0] not in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return False


@dataclass(repr=False)
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def output(self):
        return self.stdout + self.stderr

    def ok(self):
        """Assert success, and return stdout."""
        assert self.status == 0, repr(self)
        return self.stdout

    def __repr__(self):
        return f"status {self.status}\n--- stdout\n{self.stdout}\n--- stderr\n{self.stderr}"


def _encode(data):
    return data.encode(errors="surrogateescape") if isinstance(data, str) else data


def _decode(data):
    return bytes(data).decode(errors="surrogateescape")


class _Collector(threading.Thread):
    """Reads a descriptor, which it owns, to its end."""

    def __init__(self, descriptor, cursor=None):
        super().__init__(daemon=True)
        self.data = bytearray()
        self._descriptor = descriptor
        self._cursor = cursor
        self.start()

    def run(self):
        with contextlib.suppress(OSError):  # a terminal ends with EIO
            while piece := os.read(self._descriptor, 1 << 16):
                self.data += piece
                if self._cursor and (replies := self._cursor.replies(piece)):
                    os.write(self._descriptor, replies)
        os.close(self._descriptor)


class Process:
    """A running program whose output is collected as it comes."""

    def __init__(self, argv, **options):
        self.argv = argv
        self._expected_up_to = 0
        self._popen = self._spawn(argv, options)
        self.pid = self._popen.pid

    def _spawn(self, argv, options):
        (child_in, feed), (out, child_out), (err, child_err) = os.pipe(), os.pipe(), os.pipe()
        self._input = open(feed, "wb")
        self._stdout, self._stderr = _Collector(out), _Collector(err)
        with contextlib.ExitStack() as ends:
            for end in (child_in, child_out, child_err):
                ends.callback(os.close, end)
                os.fchown(end, options["user"], -1)  # or opening /dev/stdout would fail
            streams = {"stdin": child_in, "stdout": child_out, "stderr": child_err}
            return subprocess.Popen(argv, start_new_session=True, **{**streams, **options})

    @property
    def stdout(self):
        return _decode(self._stdout.data)

    @property
    def stderr(self):
        return _decode(self._stderr.data)

    @property
    def running(self):
        return self._popen.poll() is None

    def send(self, data):
        with contextlib.suppress(BrokenPipeError):
            self._input.write(_encode(data))
            self._input.flush()

    def close_stdin(self):
        with contextlib.suppress(BrokenPipeError):
            self._input.close()

    def signal(self, number):
        self._popen.send_signal(number)

    def expect(self, pattern, timeout=TIMEOUT):
        """Wait for a regular expression on stdout, after the previous one; return the match."""
        match = self._await(lambda: re.compile(pattern).search(self.stdout, self._expected_up_to),
                            pattern, timeout)
        self._expected_up_to = match.end()
        return match

    def expect_stderr(self, pattern, timeout=TIMEOUT):
        return self._await(lambda: re.search(pattern, self.stderr), pattern, timeout)

    def wait(self, timeout=TIMEOUT):
        """Wait for the end. A death by signal has the negated number as its status."""
        wait_until(lambda: not self.running, lambda: f"the end of {self}", timeout)
        self._drain()
        return Result(self._popen.returncode, self.stdout, self.stderr)

    def close(self):
        for number in (signal.SIGTERM, signal.SIGKILL):
            if self.running:
                os.killpg(self.pid, number)
                os.killpg(self.pid, signal.SIGCONT)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._popen.wait(ENDING_TIMEOUT)
        self.close_stdin()
        self._drain()

    def __repr__(self):
        return (f"{self.argv}\n--- stdout\n{self.stdout[-4000:]}"
                f"\n--- stderr\n{self.stderr[-4000:]}")

    def _drain(self):
        # A child that was left running may hold the pipes open.
        self._stdout.join(1)
        self._stderr.join(1)

    def _await(self, find, pattern, timeout):
        wait_until(lambda: find() or not self.running, lambda: f"{pattern!r} from {self}", timeout)
        if not self.running:
            self._drain()
        match = find()
        assert match, f"ended with status {self._popen.returncode}, without {pattern!r}: {self}"
        return match


class Terminal(Process):
    """A program on a controlling terminal of its own. All that it shows is in `stdout`.

    The bell and the title that says what waits can come between any two bytes of the sandbox's, so
    those are only in `raw`.

    With `answers=True` the terminal reports its cursor's position, as a real one does.
    """

    NOTICES = re.compile(r"(?:\x1b\[22;0t)?\x1b\]0;\d+ waiting: [^\a]*\a|\x1b\]0;\a\x1b\[23;0t"
                         r"|(\x1b\][^\a\x1b]*\a)|\a")

    def _spawn(self, argv, options):
        cursor = Cursor() if options.pop("answers", False) else None
        self._master, slave = os.openpty()
        os.fchown(slave, options["user"], -1)
        self.resize(24, 80)
        self.initial_modes = self.modes
        self._input = open(self._master, "wb")
        try:
            return subprocess.Popen(["setsid", "--ctty", *argv],
                                    **{"stdin": slave, "stdout": slave, "stderr": slave, **options})
        finally:
            self._stdout = self._stderr = _Collector(os.dup(self._master), cursor)
            os.close(slave)

    @property
    def raw(self):
        return super().stdout

    @property
    def stdout(self):
        return self.NOTICES.sub(r"\1", self.raw)

    @property
    def stderr(self):
        return ""

    @property
    def modes(self):
        return termios.tcgetattr(self._master)

    def resize(self, rows, columns):
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))


class Session(Process):
    """A live sandbox that runs one script after another."""

    LOOP = r"""printf '\036%d\036' 0
               while IFS= read -r -d '' script; do
                   bash -c "$script" </dev/null
                   printf '\036%d\036' $?; printf '\036' >&2
               done"""
    STATUS = r"\x1e(\d+)\x1e"

    def await_start(self):
        self.expect(self.STATUS)
        self._stderr_up_to = len(self.stderr)

    def sh(self, script, timeout=TIMEOUT):
        self.begin(script)
        return self.result(timeout)

    def begin(self, script):
        self.send(script + "\0")

    def result(self, timeout=TIMEOUT):
        """Wait for the script that was begun."""
        start, error_start = self._expected_up_to, self._stderr_up_to
        status = self.expect(self.STATUS, timeout)
        mark = self._await(lambda: re.compile("\x1e").search(self.stderr, error_start),
                           "the script's end", timeout)
        self._stderr_up_to = mark.end()
        return Result(int(status[1]), self.stdout[start:status.start()],
                      self.stderr[error_start:mark.start()])

    def finish(self):
        """End the sandbox normally, and return the launcher's result."""
        self.close_stdin()
        return self.wait()
