"""An engine whose containers inherit a seccomp listener, as under WSL2's mirrored networking."""
import concurrent.futures
import contextlib
import ctypes
import os
import platform
import struct

from lab.lab import Lab
from lab.other_engines import OtherEngine

SYS_SECCOMP = {"x86_64": 317, "aarch64": 277}[platform.machine()]
SET_MODE_FILTER, NEW_LISTENER, RETURN, ALLOW = 1, 8, 6, 0x7FFF0000


def listen_on_this_thread():
    """Install a filter that allows every call, and return its listener."""
    code = ctypes.create_string_buffer(struct.pack("HBBI", RETURN, 0, 0, ALLOW))
    program = struct.pack("HP", 1, ctypes.addressof(code))
    listener = ctypes.CDLL(None).syscall(SYS_SECCOMP, SET_MODE_FILTER, NEW_LISTENER, program)
    assert listener >= 0
    return listener


def test_a_listener_that_is_taken_stops_the_launch_with_the_way_forward(bench):
    with concurrent.futures.ThreadPoolExecutor(1) as thread, contextlib.ExitStack() as cleanup:
        cleanup.callback(os.close, thread.submit(listen_on_this_thread).result())
        other = thread.submit(OtherEngine, bench, "rootless-docker").result()
        cleanup.callback(other.close)
        lab = cleanup.enter_context(contextlib.closing(Lab(other.bench)))

        result = lab.sh("touch ran")
        assert result.status == 125 and "networkingMode=nat" in result.stderr
        assert not (lab.repo / "ran").exists()
        lab.assert_nothing_left()
