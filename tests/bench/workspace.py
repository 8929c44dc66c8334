"""The private copy: making it, crossing it, and heavy work inside it."""
import os
import re
import shutil
import statistics

from .commands import FILES, compare_inside, timed
from .table import Row, duration, ratio_row

EDITS = 20
LONG_TIMEOUT = 3600

# Both sides read one clock. Each edit adds its own time to the file, so none can be missed.
EDITOR = """import sys, time
time.sleep(1)
for _ in range(int(sys.argv[2])):
    with open(sys.argv[1], "a") as file:
        print("at", time.time(), file=file)
    time.sleep(0.3)
"""
READER = """import re, sys, time
seen, deadline = 0, time.time() + 120
while seen < int(sys.argv[2]) and time.time() < deadline:
    with open(sys.argv[1]) as file:
        times = re.findall(r"at (.*)\\n", file.read())
    for written in times[seen:]:
        print(time.time() - float(written))
    seen = len(times)
    time.sleep(0.001)
"""


def copy(rig):
    """A first run on those files less a warm one, beside `cp -a` of the repository. One more first
    run, on a terminal, must show progress.
    """
    count = rig.size(FILES)
    repo, scratch = rig.large_repo(count), rig.lab.home / "scratch"
    fresh = {"XDG_STATE_HOME": str(scratch)}

    def clear():
        shutil.rmtree(scratch, ignore_errors=True)
        os.sync()

    def first_copy():
        clear()
        argv = ["env", f"XDG_STATE_HOME={scratch}", *rig.sandbox("true")]
        return rig.seconds(argv, repo) - rig.seconds(argv, repo)

    def cp():
        clear()
        return rig.seconds(["cp", "-a", repo, scratch])

    ours, plain = rig.medians(first_copy, cp)
    clear()
    shown = rig.lab.pty("run", "--", "true", cwd=repo, env=fresh).wait(LONG_TIMEOUT).ok()
    clear()
    progress = bool(re.search(r"(?i)copy.*\d", shown))
    yield Row(f"First copy of {count:,} files",
              f"{duration(ours)} ({ours / plain:.2f}), with{'' if progress else 'out'} progress",
              f"`cp -a` {duration(plain)}", "at most 1.2, with progress",
              ours <= 1.2 * plain and progress)


def crossing(rig):
    """The median time from a write on one side until the other reads it, for 20 edits each way, 0.3
    s apart.
    """
    count, lab = rig.size(FILES), rig.lab
    repo = rig.large_repo(count)
    scripts = [lab.write(repo / "editor.py", EDITOR), lab.write(repo / "reader.py", READER)]
    rig.output(rig.sandbox("true"), repo)
    session = lab.session(cwd=repo)

    def median(delays):
        assert len(delays.split()) == EDITS, "an edit did not cross"
        return statistics.median(map(float, delays.split()))

    session.begin(f"python3 editor.py part0/module0/file0.c {EDITS}")
    outward = median(rig.output(["python3", "reader.py", "part0/module0/file0.c", str(EDITS)],
                                repo))
    session.result().ok()
    session.begin(f"python3 reader.py part0/module0/file1.c {EDITS}")
    rig.output(["python3", "editor.py", "part0/module0/file1.c", str(EDITS)], repo)
    inward = median(session.result(LONG_TIMEOUT).ok())
    session.finish().ok()

    for script in scripts:
        script.unlink()
    rig.output(["git", "checkout", "-q", "part0/module0"], repo)
    yield Row(f"One edit among {count:,} files: to the user, to the sandbox",
              f"{duration(outward)}, {duration(inward)}", "", "under 100 ms",
              max(outward, inward) < 0.1)


def checkout(rig):
    """`git switch` to a branch that differs in 10,000 files, timed inside."""
    count = rig.size(10_000)
    repo = rig.lab.home / "branches"
    rig.output(["git", "clone", "-q", rig.large_repo(count), repo])
    rig.output(["sh", "-ec", """git switch -qc other
        git ls-files | while read -r file; do echo changed >> "$file"; done
        git -c gc.auto=0 commit -qam Other; git switch -q main"""], repo)
    choose = "git status >&2; branch=$(git branch | sed -n 's/^  //p'); sync -f ."
    yield ratio_row(f"A checkout that changes {count:,} files",
                    *compare_inside(rig, timed("git switch -q $branch", before=choose), repo), 1.05)
