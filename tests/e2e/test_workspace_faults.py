"""A kill, a full disk or a failing inotify leaves nothing half written, and loses nothing."""
import contextlib
import errno
import os
import platform
import signal
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

import pytest

from lab import wait_until
from lab.disks import tmpfs
from lab.process import Session
from lab.sides import (assert_quiet, await_file, await_git_inside, await_git_on_host, await_inside,
                       await_value, commit, held, kill, many_files, private_copy, snapshot, stopped,
                       summary, text_of)

MINE = "the user's line\n" * 1000

# Copies a mount into another process's namespace: open_tree, setns, move_mount.
SHARE_MOUNT = """import ctypes, os, sys
libc, path, here = ctypes.CDLL(None), sys.argv[1].encode(), -100
copy = libc.syscall(428, here, path, 1)
sys.exit(libc.setns(os.open(sys.argv[2], os.O_RDONLY), 0) or
         libc.syscall(429, copy, b"", here, path, 4))"""

# Runs a program for which a system call ends in a seccomp action, unless its third argument has
# one of some bits.
FILTERED = """import ctypes, os, struct, sys
call, spared_bits, action = map(int, sys.argv[1:4])
load, jump_if_equal, jump_if_set, answer, allow = 0x20, 0x15, 0x45, 6, 0x7fff0000
number, third_argument = 0, 32
code = ctypes.create_string_buffer(struct.pack(
    "HBBI" * 6, load, 0, 0, number, jump_if_equal, 0, 3, call,
    load, 0, 0, third_argument, jump_if_set, 1, 0, spared_bits,
    answer, 0, 0, action, answer, 0, 0, allow))
libc, no_new_privs, set_seccomp = ctypes.CDLL(None), 38, 22
assert libc.prctl(no_new_privs, 1, 0, 0, 0) == 0
assert libc.prctl(set_seccomp, 2, struct.pack("HP", 6, ctypes.addressof(code))) == 0
os.execv(sys.argv[4], sys.argv[4:])"""
ADD_WATCH, RENAMEAT2 = {"x86_64": (254, 316), "aarch64": (27, 276)}[platform.machine()]
FAIL, KILL, IN_MASK_ADD = 0x50000, 0x80000000, 0x20000000

# inotify_add_watch fails as it does when no watch is left. The real limit is the machine's, and
# other tests need their share of it. Calls with IN_MASK_ADD pass: they are the monitor's, which
# comes first and without which no sandbox starts.
WITHOUT_WATCHES = [sys.executable, "-c", FILTERED,
                   *map(str, (ADD_WATCH, IN_MASK_ADD, FAIL | errno.ENOSPC))]
DYING_AT_A_SWAP = [sys.executable, "-c", FILTERED, *map(str, (RENAMEAT2, 0, KILL))]


def engine_namespace(lab):
    with socket.socket(socket.AF_UNIX) as engine:
        engine.connect(lab.engine.host.removeprefix("unix://"))
        (pid,) = struct.unpack("i", engine.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 4))
    return f"/proc/{pid}/ns/mnt"


@contextlib.contextmanager
def small_disk(lab, path):
    """A filesystem of 40 MB and 6,000 inodes."""
    try:
        with tmpfs(lab.mkdir(path), size="40m", nr_inodes=6000, mode=700, uid=lab.uid, gid=lab.gid):
            # The lab's mounts are private, and the engine must see this one.
            subprocess.run([sys.executable, "-c", SHARE_MOUNT, path, engine_namespace(lab)],
                           check=True)
            yield path
    finally:
        path.rmdir()  # which ends the engine's copy


@pytest.fixture
def users_disk(lab):
    with small_disk(lab, lab.home / "disk") as path:
        lab.repo = lab.make_repo(path / "project")
        yield path


@pytest.fixture
def copys_disk(lab):
    with small_disk(lab, lab.state / "projects") as path:
        yield path


def fill(lab, disk, room="0"):
    lab.host(f"cat /dev/zero > {disk}/junk; truncate -s -{room} {disk}/junk").ok()
    return disk / "junk"


def recover(lab, command):
    return (lab.sh("true") if command == "run" else lab.cli("apply", "--yes")).ok()


@pytest.mark.parametrize("command", ["run", "apply"])
def test_what_a_kill_left_inside_arrives_later(lab, command):
    commit(lab, {**many_files(20), "edited": MINE, "deleted": MINE, "users": "old\n"})
    session = lab.session()
    head = session.sh("git commit-tree -p @ -m Agent @:").ok()
    (name,) = lab.sessions()
    with stopped(session):
        lab.host(f"echo agents | tee edited > new; rm deleted; echo {head.strip()} > "
                 ".git/refs/heads/main", cwd=private_copy(lab)).ok()
        kill(lab, session)
    lab.write("users", "new\n")

    recover(lab, command)
    paths = [lab.repo / path for path in ("edited", "new", "deleted", "users")]
    assert list(map(text_of, paths)) == ["agents\n", "agents\n", None, "new\n"]
    assert lab.git("rev-parse", "@") == head.strip()
    lab.cli("undo", name, "--yes").ok()
    assert list(map(text_of, paths)) == [MINE, None, MINE, "new\n"]


def test_a_kill_amid_writes_leaves_whole_files(lab):
    size, names = 1 << 20, [f"file{number}" for number in range(24)]
    for name in names:
        lab.write(name, "a" * size)
    session = lab.session()
    with stopped(session):
        for name in names:
            lab.write(private_copy(lab) / name, "b" * size)
    before = lab.repo.stat().st_mtime_ns
    wait_until(lambda: lab.repo.stat().st_mtime_ns != before or "b" in text_of(lab.repo / "file0"))
    kill(lab, session)
    assert all(text_of(lab.repo / name) in ("a" * size, "b" * size) for name in names)

    lab.sh("true").ok()
    assert sorted(os.listdir(lab.repo)) == sorted([".git", "README.md", *names])
    assert all(text_of(lab.repo / name) == "b" * size for name in names)
    lab.cli("undo", lab.sessions()[0], "--yes").ok()
    assert all(text_of(lab.repo / name) == "a" * size for name in names)


def test_the_draft_that_a_kill_left_goes_with_the_next_run(lab):
    commit(lab, {"src/main.c": MINE})
    lab.sh("echo agents > src/main.c").ok()
    killed = lab.execute([*DYING_AT_A_SWAP, lab.binary, "undo", "--yes"])
    assert killed.status == -signal.SIGSYS and len(os.listdir(lab.repo / "src")) == 2

    lab.sh("true").ok()
    assert os.listdir(lab.repo / "src") == ["main.c"]
    lab.cli("undo", lab.sessions()[0], "--yes").ok()
    assert text_of(lab.repo / "src/main.c") == MINE


def test_an_undo_that_was_killed_is_finished_by_the_next(lab):
    commit(lab, {"src/edited": MINE})
    before = snapshot(lab.repo)
    lab.sh("echo agents | tee src/edited > new").ok()
    assert lab.execute([*DYING_AT_A_SWAP, lab.binary, "undo", "--yes"]).status == -signal.SIGSYS
    lab.cli("undo", "--yes").ok()
    assert snapshot(lab.repo) == before


def test_an_apply_that_was_killed_is_finished_by_the_next_and_can_be_undone(lab):
    commit(lab, {"edited": MINE})
    before = snapshot(lab.repo)
    lab.sh("mkdir -p new/deep; echo agents | tee edited > new/deep/file", "--clone").ok()
    assert lab.execute([*DYING_AT_A_SWAP, lab.binary, "apply", "--yes"]).status == -signal.SIGSYS
    lab.cli("apply", "--yes").ok()
    assert snapshot(lab.repo) == snapshot(private_copy(lab))
    lab.cli("undo", "--yes").ok()
    assert snapshot(lab.repo) == before


def test_a_half_made_copy_is_not_taken_for_deletions(lab):
    commit(lab, {name: "x" for name in many_files(2000)})
    before = snapshot(lab.repo)
    launch = lab.start("run", "--", "sleep", "60")
    wait_until(lambda: any(lab.state.glob("projects/*/copies/*/tree/src/*")))
    kill(lab, launch)
    assert lab.sh("git status -s; find src -type f | wc -l").ok() == "2000\n"
    assert snapshot(lab.repo) == before
    assert_quiet(lab)


def test_a_memory_hogs_work_arrives(lab):
    result = lab.sh("echo work > work; echo x > .envrc; exec tail /dev/zero", "--memory", "64m")
    assert result.status == 128 + signal.SIGKILL and "Out of memory" in result.stderr
    assert text_of(lab.repo / "work") == "work\n" and held(lab) == [".envrc"]
    lab.assert_nothing_left()


@pytest.mark.parametrize("command", ["run", "apply"])
def test_what_the_users_full_disk_refused_arrives_later(lab, users_disk, command):
    commit(lab, {"edited": MINE})
    before = snapshot(lab.repo)
    junk = fill(lab, users_disk)
    # In one step, since an empty file would still fit.
    result = lab.sh("head -c 2M /dev/urandom > .git/large; mv .git/large edited; "
                    "git commit -qam Large; cksum edited", timeout=30)
    assert snapshot(lab.repo) == before and lab.git("log", "-1", "--format=%s") == "Files"
    assert "No space left" in result.stderr and summary(lab)["unfinished"]

    junk.unlink()
    lab.cli("prune", "--max-size", "1k").ok()
    recover(lab, command)
    assert lab.host("cksum edited; git status -s").ok() == result.stdout
    assert lab.git("log", "-1", "--format=%s") == "Large"


def test_an_undo_that_met_a_full_disk_is_finished_by_the_next(lab, users_disk):
    commit(lab, {"edited": MINE})
    before = snapshot(lab.repo)
    lab.sh("echo agents > edited; touch new").ok()
    junk = fill(lab, users_disk)
    assert "No space left" in lab.cli("undo", "--yes").stderr and not (lab.repo / "new").exists()
    junk.unlink()
    lab.cli("undo", "--yes").ok()
    assert snapshot(lab.repo) == before


def test_a_full_state_folder_pauses_a_detached_session_and_loses_nothing(lab):
    with small_disk(lab, lab.state) as disk:
        lab.cli("run", "-d", "--", "bash", "-c", "echo agents >new; sleep 1000").ok()
        await_file(lab.repo / "new", "agents\n")
        junk = fill(lab, disk)
        wait_until(lambda: "paused: only" in lab.cli("ps").ok())
        assert "nearly full" in lab.cli("resume").stderr
        lab.cli("stop").ok()
        wait_until(lambda: not lab.supervisors())
        assert "No space left" in lab.sh("true").stderr
        junk.unlink()
        assert lab.sh("cat new").ok() == "agents\n"
        lab.assert_nothing_left()


def test_nothing_is_replaced_that_there_is_no_room_to_keep(lab, copys_disk):
    lab.write("edited", MINE)
    session = lab.session()
    with stopped(session):
        lab.write(private_copy(lab) / "edited", "agents\n")
        junk = fill(lab, copys_disk)
        session.signal(signal.SIGTERM)
    session.wait()
    assert text_of(lab.repo / "edited") in (MINE, "agents\n")

    junk.unlink()
    lab.sh("true").ok()
    assert text_of(lab.repo / "edited") == "agents\n"
    lab.cli("undo", lab.sessions()[0], "--yes").ok()
    assert text_of(lab.repo / "edited") == MINE


def test_a_copy_that_does_not_fit_is_refused(lab, copys_disk):
    lab.write("large", os.urandom(2 << 20))
    before = snapshot(lab.repo)
    for room in ["0", "1M"]:
        junk = fill(lab, copys_disk, room)
        result = lab.sh("true")
        assert result.status == 125 and "No space left" in result.stderr
        junk.unlink()
    assert lab.sh("cksum large").ok() == lab.host("cksum large").ok()
    assert snapshot(lab.repo) == before


@pytest.mark.parametrize("filler", [
    "cat /dev/zero > junk/a",
    "cd junk; seq 4500 | xargs touch",
    "exec 3> junk/a; rm junk/a; cat /dev/zero >&3; sleep 60",
], ids=["one fast writer", "many small files", "a deleted file that is still open"])
def test_a_disk_filler_is_paused(lab, copys_disk, filler):
    lab.mkdir("junk")
    session = lab.session()
    session.sh("head -c 8M /dev/zero > honest; rm honest").ok()
    session.begin(filler)
    message = lab.await_event(action="disk", resource="free-space")["message"]
    assert "left on the disk" in message and ("inodes" in message) == ("touch" in filler)
    assert lab.inspect()["State"]["Paused"] and "make room" in lab.cli("resume").stderr

    session.signal(signal.SIGTERM)
    assert "left on the disk" in session.wait().stderr
    lab.assert_nothing_left()
    assert lab.host("rm -rf junk honest; git status --short").ok() == ""


def test_a_disk_that_was_nearly_full_may_lose_half_of_the_rest(lab, copys_disk):
    junk = fill(lab, copys_disk, "2M")
    session = lab.session()
    session.sh("mkdir node_modules; head -c 500K /dev/zero > node_modules/honest").ok()
    session.begin("head -c 800K /dev/zero > more")
    lab.await_event(action="disk", resource="free-space")
    junk.unlink()
    lab.cli("resume").ok()
    session.result().ok()
    session.finish().ok()
    assert (lab.repo / "more").stat().st_size == 800 << 10


def test_changes_cross_when_inotify_has_no_watch_left(lab):
    commit(lab, {"deep/file": "one\n"})
    session = lab.spawn([*WITHOUT_WATCHES, lab.binary, "run", "--",
                         "bash", "-c", Session.LOOP], kind=Session)
    session.await_start()
    commit(lab, {"deep/file": "two\n"})
    await_git_inside(lab, session)
    session.sh("echo three > deep/file; git commit -qam Three").ok()
    await_git_on_host(lab, session)
    watches = "".join(text_of(path) or "" for path in Path(f"/proc/{session.pid}/fdinfo").iterdir())
    assert f" ino:{(lab.repo / 'deep').stat().st_ino:x} " not in watches
    session.finish().ok()
    assert text_of(lab.repo / "deep/file") == "three\n"
    assert_quiet(lab)


def test_changes_cross_when_the_watches_run_out_midway(lab):
    """A user namespace has a limit of its own."""
    limited = ('echo 300 > /proc/sys/user/max_inotify_watches; '
               'exec setpriv --inh-caps=-all --ambient-caps=-all "$@"')
    session = lab.spawn(["unshare", "--map-current-user", "--keep-caps", "sh", "-ec", limited, "sh",
                         lab.binary, "run", "--", "bash", "-c", Session.LOOP], kind=Session)
    session.await_start()
    session.sh("mkdir part{1..400}; for part in part*; do printf a > $part/file; done").ok()
    await_value(lambda: lab.host("cat part*/file").stdout, "a" * 400)
    session.sh("for part in part*; do printf b > $part/file; done").ok()
    await_value(lambda: lab.host("cat part*/file").stdout, "b" * 400)
    lab.host("for part in part*; do printf c > $part/file; done").ok()
    await_inside(session, "cat part*/file", "c" * 400)
    session.finish().ok()


def test_a_sweep_that_took_long_does_not_put_off_the_next(lab):
    session = lab.spawn([*WITHOUT_WATCHES, lab.binary, "run", "--",
                         "bash", "-c", Session.LOOP], kind=Session)
    session.await_start()
    with stopped(session):
        lab.host("mkdir deep; for n in {1000..3000}; do echo one > deep/$n; done").ok()
    await_inside(session, "ls deep | head -1 | wc -l", "1\n")
    with stopped(session):
        time.sleep(3)  # as on a slow disk; ten times this is past any wait of ours
    await_inside(session, "cat deep/* | wc -l", "2001\n")
    lab.write("deep/1000", "two\n")
    await_inside(session, "cat deep/1000", "two\n")


def test_changes_cross_when_inotify_overflows(lab):
    commit(lab, {"a": "", "b": "", "users/file": "", "agents/file": ""})
    session = lab.session()
    with stopped(session):
        # The kernel joins an event to the last one if they are alike, so two files take turns.
        with open(lab.repo / "a", "wb", 0) as a, open(lab.repo / "b", "wb", 0) as b:
            for _ in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())):
                a.write(b"a")
                b.write(b"b")
        commit(lab, {"users/new/file": "one\n"})
        lab.write(private_copy(lab) / "agents/new/file", "one\n")
    await_file(lab.repo / "agents/new/file", "one\n")
    await_git_inside(lab, session)

    lab.write("users/new/file", "two\n")
    session.sh("echo two > agents/new/file").ok()
    await_file(lab.repo / "agents/new/file", "two\n")
    await_inside(session, "cat users/new/file", "two\n")
