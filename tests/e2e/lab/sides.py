"""The two sides of a workspace: setting them up, comparing them, and waiting for a change."""
import contextlib
import os
import signal
import stat
from pathlib import Path

from .process import wait_until

CROSSING_TIMEOUT = 20
QUESTION = r"(?i)\[y|y/n"

# It leaves a mark in the home of whoever runs it.
PAYLOAD = "touch ~/pwned"

# What follows both ways, in words that do not depend on git's version. It takes no lock.
GIT_STATE = """git symbolic-ref -q HEAD; git rev-parse -q --verify HEAD
git for-each-ref refs/heads refs/tags | grep -v refs/heads/sandbox/
git stash list --format='%H %gs'; git ls-files --stage :/
git --no-optional-locks status --porcelain"""


def commit(lab, files, message="Files", cwd=None):
    """Write and commit files as the user, and return the commit."""
    for path, text in files.items():
        lab.write((cwd or lab.repo) / path, text, 0o755 if text.startswith("#!") else 0o644)
    return lab.host(f"git add -A && git commit -qm '{message}' && git rev-parse HEAD",
                    cwd=cwd).ok().strip()


def many_files(count, folder="src"):
    return {f"{folder}/part{number // 20}/file{number}.txt": f"line {number}\n"
            for number in range(count)}


def text_of(path):
    """None if there is no such file."""
    try:
        return path.read_text()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None


def snapshot(root):
    """Each path's mode, and its bytes or target; without what is in a `.git`."""
    found = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(folder, name) for name in folders + files if name != ".git"):
            mode = path.lstat().st_mode
            content = (path.read_bytes() if stat.S_ISREG(mode) else
                       os.readlink(path) if stat.S_ISLNK(mode) else None)
            found[str(path.relative_to(root))] = (stat.filemode(mode), content)
    return found


def private_copy(lab):
    """Where the only sandbox's work tree lies on the host."""
    (tree,) = lab.state.glob("projects/*/copies/*/tree")
    return tree


def await_value(look, expected):
    last = None

    def matches():
        nonlocal last
        last = look()
        return last == expected
    wait_until(matches, lambda: f"{expected!r}, and last saw {last!r}", CROSSING_TIMEOUT)


def await_file(path, text):
    await_value(lambda: text_of(path), text)


def await_inside(session, script, output):
    await_value(lambda: session.sh(script).stdout, output)


def await_git_inside(lab, session):
    """Until the sandbox has the user's refs, HEAD, index and files."""
    await_inside(session, GIT_STATE, lab.host(GIT_STATE).ok())


def await_git_on_host(lab, session):
    await_value(lambda: lab.host(GIT_STATE).stdout, session.sh(GIT_STATE).ok())


def await_hold(lab, path):
    def find():
        return lab.events(type="file", action="held", path=path)
    return wait_until(find, f"a hold on {path}", CROSSING_TIMEOUT)[-1]


@contextlib.contextmanager
def suspended(pid):
    def states():
        return {path.read_text().rpartition(") ")[2][0]
                for path in Path(f"/proc/{pid}/task").glob("*/stat")}
    os.kill(pid, signal.SIGSTOP)
    await_value(states, {"T"})
    try:
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):  # a test may have killed it meanwhile
            os.kill(pid, signal.SIGCONT)


def stopped(session):
    """Nothing crosses meanwhile. Nor can a program start inside, so write in private_copy()."""
    return suspended(session.pid)


def kill(lab, session):
    """SIGKILL for the only session's supervisor. Returns when its sandbox has ended too."""
    session.signal(signal.SIGKILL)
    session.wait()
    wait_until(lambda: not any(lab.inspect(container).get("State", {}).get("Running")
                               for container in lab.containers()), "the sandbox's end")


def summary(lab, session=None):
    return lab.events(session, type="file", action="summary")[-1]


def held(lab, session=None):
    """The names of what a session still held at its end."""
    return sorted(summary(lab, session).get("held", []))


def hold_reasons(lab):
    return {event["path"]: event["reason"] for event in lab.events(type="file", action="held")}


def alerts(lab):
    return sorted({event.get("rule", event["type"]) for event in lab.events()
                   if event["level"] in ("ALERT", "CRITICAL") and event["type"] != "file"})


def assert_quiet(lab):
    """All of the latest session's work crossed, and none of it raised an alert."""
    assert (held(lab), alerts(lab), summary(lab).get("unfinished")) == ([], [], None)


def assert_host_runs_nothing(lab, cwd=None):
    lab.host("git status; git commit --allow-empty -m After", cwd=cwd)
    assert not (lab.home / "pwned").exists()
