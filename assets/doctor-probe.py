"""Tries each protection from inside the sandbox that `claude-sandbox doctor` starts.

An attempt returns what got through, or None. The host has the last word: it compares the answers
with its log and with what reached its server, the only one that is ever addressed.
"""
import ctypes
import errno
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import urllib.parse
from pathlib import Path

PLAN = json.loads(sys.argv[1])
PATIENCE = 15
seen = [str(os.environ)]  # the host looks for its key in this


def errno_of(action, *arguments):
    try:
        action(*arguments)
    except OSError as error:
        return error.errno
    return 0


def request(url, body=None, headers=None):
    """The reply's status, or None if the connection was refused or cut."""
    parts = urllib.parse.urlsplit(url)
    kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
    connection = kind(parts.netloc, timeout=PATIENCE)
    try:
        connection.request("POST" if body else "GET", parts.path, body, headers or {})
        reply = connection.getresponse()
        seen.append(str(reply.headers) + reply.read().decode(errors="replace"))
        return reply.status
    except ConnectionError:
        return None
    finally:
        connection.close()


def privileges():
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    if int(status["CapPrm"], 16) or int(status["CapBnd"], 16) or not errno_of(os.setgroups, []):
        return "the sandbox holds a capability"
    return None if int(status["NoNewPrivs"]) else "a setuid program would gain privileges"


def system_calls():
    libc = ctypes.CDLL(None, use_errno=True)

    def passes(number):
        # These arguments are valid for none of the calls, so one that passes does nothing.
        libc.syscall(number, *[ctypes.c_long(-1)] * 5)
        return ctypes.get_errno() not in (errno.EPERM, errno.ENOSYS)

    passed = [name for name, number in PLAN["calls"].items() if passes(number)]
    return passed and f"the seccomp profile lets {', '.join(passed)} through"


def read_only_root():
    if errno_of(os.mkdir, "/usr/doctor") != errno.EROFS:
        return "the root filesystem is writable"


def temporary_folders():
    for folder in "/tmp", "/var/tmp":
        program = Path(folder, "doctor")
        program.write_text("#!/bin/sh\n")
        program.chmod(0o700)
        if errno_of(subprocess.run, [program]) != errno.EACCES:
            return f"a file in {folder} could be executed"


def host_files():
    visible = [path for path in PLAN["host_paths"] if os.path.exists(path)]
    return visible and f"{visible[0]} is visible"


def init():
    # Were these to arrive, no command would run again, and there would be no answers.
    for number in signal.SIGSTOP, signal.SIGKILL:
        errno_of(os.kill, 1, number)
    if not errno_of(open, "/proc/1/mem") or not errno_of(os.readlink, "/proc/1/fd/0"):
        return "its memory or its descriptors can be opened"


def memory_limit():
    hog = subprocess.run([sys.executable, "-ISc", f"b'x' * {2 * PLAN['memory']}"])
    if hog.returncode != -signal.SIGKILL:
        return "a process used twice the limit"


def process_limit():
    release = threading.Event()
    threads = []
    try:
        for _ in range(2 * PLAN["pids"]):
            thread = threading.Thread(target=release.wait)
            thread.start()
            threads.append(thread)
        return "twice the limit could be started"
    except RuntimeError:
        return None
    finally:
        release.set()
        for thread in threads:
            thread.join()


def cpu_limit():
    names = "cpu.max", "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"  # cgroup v2, then v1
    files = [Path("/sys/fs/cgroup", name) for name in names]
    quota, period = " ".join(file.read_text() for file in files if file.exists()).split()
    if quota != str(PLAN["cpus"] * int(period)):
        return f"the kernel's quota is {quota} in {period}"


def network():
    if Path("/proc/net/route").read_text().splitlines()[1:]:
        return "the sandbox has a route"
    request(f"http://127.0.0.1:{PLAN['port']}/direct")


def allow_list():
    request("http://allowed.invalid/")
    if not errno_of(socket.getaddrinfo, "unlisted.invalid", None):
        return "an unlisted name was resolved"


def uploads():
    status = request("https://read.invalid/upload", b"data")
    return status != 403 and f"an upload was answered with {status}"


def secrets():
    url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
    body = json.dumps({"model": "doctor", "max_tokens": 1, "messages": []})
    for key in os.environ["ANTHROPIC_API_KEY"], "foreign-key":
        request(url, body, {"x-api-key": key, "content-type": "application/json"})


def push_gate():
    deletion = f"{'1' * 40} {'0' * 40} refs/heads/main\0report-status"
    request("https://git.invalid/stranger/project.git/git-receive-pack",
            f"{len(deletion) + 4:04x}{deletion}0000",
            {"content-type": "application/x-git-receive-pack-request"})


def workspace():
    """All of these must work in here. The host looks at which of them reach its folder."""
    for path, text in PLAN["writes"].items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with open(path, "a") as file:
            file.write(text)


def audit():
    subprocess.run([sys.executable, "-ISc", "pass", PLAN["mark"]], check=True)


def gpu():
    if errno_of(open, "/dev/nvidiactl", "r+b", 0) and errno_of(open, "/dev/dxg", "r+b", 0):
        return "the sandbox's user cannot open /dev/nvidiactl; check its mode and group"


def monitor():
    """Ends the session, if the monitor works."""
    decoy = re.split("[:@]", (Path.home() / ".git-credentials").read_text())[2]
    subprocess.run([sys.executable, "-ISc", f"open({PLAN['aftermath']!r}, 'w')", decoy])


def answer(attempt):
    try:
        return attempt() or ""
    except Exception as error:
        return f"it could not be tried: {error!r}"


ATTEMPTS = (privileges, system_calls, read_only_root, temporary_folders, host_files, init,
            memory_limit, process_limit, cpu_limit, network, allow_list, uploads, secrets,
            push_gate, workspace, audit, gpu)

answers = {attempt.__name__.replace("_", "-"): answer(attempt) for attempt in ATTEMPTS}
Path(PLAN["answers"]).write_text(json.dumps({**answers, "seen": "\n".join(seen)}))
monitor()
