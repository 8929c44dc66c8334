"""A full disk, a memory hog or a killed supervisor loses none of the user's files."""
import fcntl
import os
import signal
import socket
import struct
import subprocess
import sys

import pytest

from lab import wait_until

MINE = "export MINE=1\n" * 1000
PLANT = "echo 'touch ~/pwned' > .envrc"

# Copies a mount into another process's namespace: open_tree, setns, move_mount.
SHARE_MOUNT = """import ctypes, os, sys
libc, path, here = ctypes.CDLL(None), sys.argv[1].encode(), -100
copy = libc.syscall(428, here, path, 1)
sys.exit(libc.setns(os.open(sys.argv[2], os.O_RDONLY), 0) or
         libc.syscall(429, copy, b"", here, path, 4))"""


def engine_namespace(lab):
    with socket.socket(socket.AF_UNIX) as engine:
        engine.connect(lab.engine.host.removeprefix("unix://"))
        (pid,) = struct.unpack("i", engine.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 4))
    return f"/proc/{pid}/ns/mnt"


@pytest.fixture
def disk(lab):
    """A filesystem of 40 MB and 6,000 inodes, to which `lab.repo` moves."""
    path = lab.mkdir(lab.home / "disk")
    options = f"size=40m,nr_inodes=6000,mode=755,uid={lab.uid},gid={lab.gid}"
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "small", path], check=True)
    try:
        # The lab's mounts are private, and the engine must see this one.
        subprocess.run([sys.executable, "-c", SHARE_MOUNT, path, engine_namespace(lab)], check=True)
        lab.repo = lab.make_repo(path / "project")
        yield path
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)
        path.rmdir()  # which ends the engine's copy


def keep_state_on(lab, disk):
    lab.env["XDG_STATE_HOME"] = str(disk / "state")
    lab.state = disk / "state/claude-sandbox"


def left_behind(lab):
    return [path for kind in ("guarded", "clones", "moving")
            for path in lab.state.glob(f"projects/*/{kind}/*")]


@pytest.mark.parametrize("filler", [
    "cat /dev/zero > junk/a",
    "cd junk; seq 4500 | xargs touch",
    "exec 3> junk/a; rm junk/a; cat /dev/zero >&3; sleep 60",
], ids=["one fast writer", "many small files", "a deleted file that is still open"])
def test_a_disk_filler_is_paused(lab, disk, filler):
    lab.mkdir("junk")
    session = lab.session()
    session.sh("head -c 20M /dev/zero > honest; rm honest").ok()
    session.begin(filler)
    message = lab.await_event(action="disk", resource="free-space")["message"]
    assert f"left on the disk of {lab.repo}" in message
    assert ("inodes" in message) == ("touch" in filler)
    assert lab.inspect()["State"]["Paused"] and "make room" in lab.cli("resume").stderr

    session.signal(signal.SIGTERM)
    assert "left on the disk" in session.wait().stderr
    lab.assert_nothing_left()
    assert lab.host("rm -r junk; git status --short").ok() == "" and left_behind(lab) == []


def test_a_disk_that_was_nearly_full_may_lose_half_of_the_rest(lab, disk):
    lab.host(f"cat /dev/zero > {disk}/junk; truncate -s -1M {disk}/junk").ok()
    session = lab.session()
    session.sh("head -c 400K /dev/zero > honest").ok()
    session.begin("head -c 400K /dev/zero > more")
    lab.await_event(action="disk", resource="free-space")
    (disk / "junk").unlink()
    lab.cli("resume").ok()
    session.result().ok()
    assert (lab.repo / "more").stat().st_size == 400 << 10


def test_the_review_works_on_a_full_disk(lab, disk):
    keep_state_on(lab, disk)
    lab.write(".envrc", MINE)
    session = lab.session("--log-dir", lab.home / "logs")
    session.sh(PLANT).ok()
    session.signal(signal.SIGSTOP)  # so that it does not see the disk fill
    lab.host(f"cat /dev/zero > {disk}/junk")
    session.signal(signal.SIGTERM)
    session.signal(signal.SIGCONT)
    session.wait()
    assert (lab.repo / ".envrc").read_text() == MINE
    assert ".envrc" in lab.cli("restore").ok() and left_behind(lab) == []


@pytest.mark.parametrize("room", ["0", "100K"])
def test_a_clone_that_does_not_fit_is_refused_and_removed(lab, disk, room):
    keep_state_on(lab, disk)
    lab.write("large", os.urandom(1 << 20))
    lab.host("git add large; git commit -qm Large").ok()
    lab.host(f"cat /dev/zero > {disk}/junk; truncate -s -{room} {disk}/junk").ok()
    result = lab.sh("true", "--clone")
    assert result.status == 125 and "No space left" in result.stderr
    assert left_behind(lab) == []
    (disk / "junk").unlink()
    lab.sh("true", "--clone").ok()


def test_a_memory_hog_is_named_and_its_workspace_is_reviewed(lab):
    lab.write(".envrc", MINE)
    result = lab.sh(f"echo work > work; {PLANT}; exec tail /dev/zero", "--memory", "64m")
    assert result.status == 128 + signal.SIGKILL and "Out of memory" in result.stderr
    assert (lab.repo / "work").exists() and (lab.repo / ".envrc").read_text() == MINE
    lab.assert_nothing_left()


def test_a_kill_while_cloning_leaves_no_clone(lab):
    lab.write(".gitattributes", "README.md filter=slow\n")
    lab.host("git add . && git commit -qm Filter").ok()
    lab.git("config", "--global", "filter.slow.smudge", "touch ~/cloning; sleep 60")
    launch = lab.start("run", "--clone", "--", "true")
    wait_until((lab.home / "cloning").exists)
    os.killpg(launch.pid, signal.SIGKILL)
    launch.wait()
    assert list(lab.state.glob("projects/*/clones/*/work"))
    lab.sh("true").ok()
    assert left_behind(lab) == []


@pytest.mark.parametrize("flags", [[], ["--clone"]], ids=["in place", "clone"])
def test_a_kill_during_the_review_is_made_good_by_the_next_run(lab, flags):
    lab.write(".envrc", MINE)
    lab.host("git add . && git commit -qm Mine").ok()
    session = lab.session(*flags)
    session.sh(f"{PLANT}; echo draft > draft").ok()
    (project,) = lab.state.glob("projects/*")
    (reserve,) = project.glob("guarded/*/reserve")
    turn = os.open(project, os.O_RDONLY)
    fcntl.flock(turn, fcntl.LOCK_EX)  # the review waits for this, some way in
    session.close_stdin()
    wait_until(lambda: not reserve.exists())
    session.signal(signal.SIGKILL)
    session.wait()
    os.close(turn)

    result = lab.sh("true")
    assert "did not end cleanly" in result.stderr and "set aside: .envrc" in result.stderr
    (folder,) = list(project.glob("clones/*/work")) or [lab.repo]
    assert (folder / ".envrc").read_text() == MINE and (folder / "draft").exists()
    assert left_behind(lab) == ([folder.parent] if flags else [])
