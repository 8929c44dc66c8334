"""What the tests of the gateway share."""
import contextlib
import os
import shlex
from pathlib import Path

from lab import wait_until

RAW = """
import resource, socket, ssl
resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
def connect(host, port=443, name=None):
    plain = socket.create_connection((host, port), timeout=20)
    if port != 443:
        return plain
    return ssl.create_default_context().wrap_socket(plain, server_hostname=name or host)
def rest(peer):
    got = b""
    try:
        while piece := peer.recv(65536):
            got += piece
    except OSError:
        pass
    return got.decode("latin-1")
"""


def python_client(code):
    """A command that runs `code` with `connect` and `rest` defined."""
    return f"python3 -c {shlex.quote(RAW + code)}"


def gateway_of(launcher):
    """The gateway's process id, as soon as there is one."""
    def find():
        for pid in Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split():
            with contextlib.suppress(OSError):  # a short-lived child
                if Path(f"/proc/{pid}/cmdline").read_bytes() == b"claude-sandbox\0gateway\0":
                    return int(pid)
    return wait_until(find, "the gateway")


def count_connections(gateway, init):
    """The gateway's sockets, apart from those that listen in the sandbox."""
    rows = [line.split() for line in Path(f"/proc/{init}/net/tcp").read_text().splitlines()]
    listening = {f"socket:[{row[9]}]" for row in rows if row[3] == "0A"}
    targets = set()
    for descriptor in Path(f"/proc/{gateway}/fd").iterdir():
        with contextlib.suppress(OSError):  # closed meanwhile
            targets.add(os.readlink(descriptor))
    return sum(target.startswith("socket:") for target in targets - listening)
