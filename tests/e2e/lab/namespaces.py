"""Two network namespaces joined by a veth pair, with no route out.

The test process itself moves into the near one, so all that it starts is there too. Neither has a
name: they vanish with the process, however it ends, and runs can't collide.
"""
import contextlib
import ctypes
import ipaddress
import os
import socket
import subprocess

from .link import LAB_ADDRESS

CLONE_NEWNS = 0x00020000
CLONE_NEWNET = 0x40000000

NEAR_ADDRESS = "198.51.100.1"
FAR_ADDRESSES = [f"198.51.100.{number}" for number in range(2, 200)]

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result):
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _ip(*commands):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands) + "\n", text=True, check=True)


def _enter_new_network():
    _check(_libc.unshare(CLONE_NEWNET))
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


class Namespaces:
    def __init__(self):
        # Private mounts let the lab cover files in /etc without the machine noticing.
        _check(_libc.unshare(CLONE_NEWNS))
        subprocess.run(["mount", "--make-rslave", "/"], check=True)

        self._far = _enter_new_network()
        self._near = _enter_new_network()
        _ip(f"link add near type veth peer name far netns /proc/{os.getpid()}/fd/{self._far}",
            f"address add {NEAR_ADDRESS}/24 dev near", "link set near up", "link set lo up")
        with self._inside(self._far):
            _ip(*(f"address add {address}/24 dev far" for address in FAR_ADDRESSES),
                "link set far up", "link set lo up")
        self._free = list(FAR_ADDRESSES)

    @staticmethod
    def cover(path, replacement):
        subprocess.run(["mount", "--bind", replacement, path], check=True)

    def connect(self, pid, address):
        """Give another process's network a link to the far one, which ends with that network."""
        with self._inside(self._far):
            _ip(f"link add to{pid} type veth peer name lab netns {pid}", f"link set to{pid} up",
                f"route replace {address} dev to{pid}")
        with self.network_of(pid):
            _ip(f"address add {address}/24 dev lab", "link set lab up")

    @contextlib.contextmanager
    def network_of(self, pid):
        with open(f"/proc/{pid}/ns/net") as namespace, self._inside(namespace.fileno()):
            yield

    def far(self):
        """A process that is started in this block runs in the far namespace."""
        return self._inside(self._far)

    def take_address(self):
        return self._free.pop(0)

    def release_address(self, address):
        self._free.append(address)

    def listen(self, address, port):
        with self._home_of(address):
            return socket.create_server((address, port), backlog=1024)

    def bind_udp(self, address, port):
        with self._home_of(address):
            datagrams = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        datagrams.bind((address, port))
        return datagrams

    def _home_of(self, address):
        parsed = ipaddress.IPv4Address(address)
        assert not parsed.is_link_local, "test link-local addresses as a pure function"
        if parsed.is_loopback or address in (NEAR_ADDRESS, LAB_ADDRESS):
            return self._inside(self._near)
        if address not in FAR_ADDRESSES:
            _ip(f"route replace {address} dev near")
            with self._inside(self._far):
                _ip(f"address replace {address} dev far")
        return self._inside(self._far)

    @contextlib.contextmanager
    def _inside(self, namespace):
        """Affects this thread alone. A socket stays in the namespace where it was made."""
        _check(_libc.setns(namespace, CLONE_NEWNET))
        try:
            yield
        finally:
            _check(_libc.setns(self._near, CLONE_NEWNET))
