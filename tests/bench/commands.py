"""Starting a sandbox, and running commands in one."""
import os
import select
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lab.bench import CHECKOUT

from .rig import IMAGE
from .table import Row, duration, growth_row, ratio_row

FILES = 100_000
RULES_IN_A_CONFIG = 7000  # what its 1 MB holds
STOPPED_BY_MONITOR = 123


def timed(script, before=":"):
    """A command that prints how long `script` took, so that starting the container is left out."""
    return ["bash", "-ec",
            f"{before}; start=$EPOCHREALTIME; {{ {script}; }} >&2; echo $start $EPOCHREALTIME"]


def compare_inside(rig, command, repo=None):
    def measure(argv):
        start, end = map(float, rig.output(argv, repo).split())
        return end - start
    return rig.medians(lambda: measure(rig.sandbox(*command)),
                       lambda: measure(rig.docker(*command, repo=repo)))


def warm_seconds(rig, *runs, beside=()):
    """The medians of (argv, folder) pairs, after one run of each, which makes the private copy."""
    measures = [lambda run=run: rig.seconds(*run) for run in runs] + [*beside]
    for measure in measures:
        measure()
    os.sync()
    return rig.medians(*measures, repeat=3)


def _empty_container(rig):
    """The least that the engine takes: no client, no network, no mount and no log."""
    call, started = rig.lab.engine.call, time.perf_counter()
    container = "/containers/" + call("POST", "/containers/create", {
        "Image": IMAGE, "Entrypoint": ["true"], "NetworkDisabled": True,
        "HostConfig": {"AutoRemove": True, "NetworkMode": "none", "LogConfig": {"Type": "none"}}
    })["Id"]
    assert call("POST", f"{container}/start") is None
    call("POST", f"{container}/wait", condition="removed")
    return time.perf_counter() - started


def start(rig):
    """Wall time from launch to exit, among committed files of about 1 KB."""
    count = rig.size(2000)
    repo = rig.large_repo(count)
    contenders = rig.sandbox("true"), rig.docker("true", repo=repo), rig.srt("true")
    ours, docker, srt, floor = warm_seconds(rig, *((argv, repo) for argv in contenders),
                                            beside=[lambda: _empty_container(rig)])
    yield Row(f"Warm run of `true` among {count:,} files",
              f"{duration(ours)} ({ours / docker:.2f})",
              f"`docker run` {duration(docker)}, `srt` {duration(srt)}, "
              f"an empty container {duration(floor)} ({floor / docker:.2f})",
              "at most 0.5, and below `srt`", ours <= 0.5 * docker and ours < srt)


def files(rig):
    """A warm start beside `git status` on the host; and `git status` inside."""
    count = rig.size(FILES)
    large, tenth = rig.large_repo(count), rig.large_repo(count // 10)
    ours, docker, git, smaller = warm_seconds(
        rig, (rig.sandbox("true"), large), (rig.docker("true", repo=large), large),
        (["git", "status"], large), (rig.sandbox("true"), tenth))
    yield Row(f"The same among {count:,} files", f"{duration(ours)} ({ours / docker:.2f})",
              f"`docker run` {duration(docker)}, `git status` {duration(git)}",
              "below the two together", ours < docker + git)
    yield growth_row(f"Warm run among {count // 10:,} and {count:,} files", smaller, ours)
    status = timed("for _ in 1 2 3 4 5; do git status; done", before="git status >&2")
    ours, plain = compare_inside(rig, status, large)
    yield ratio_row(f"`git status` on {count:,} files", ours / 5, plain / 5, 1.05)


def _spawn_loop(rig):
    rig.lab.write("spawn.c", Path(__file__).with_name("spawn.c").read_text())
    rig.output(rig.docker("cc", "-O2", "-o", "spawn", "spawn.c"))
    return ["./spawn", str(rig.size(2000))]


def execs(rig):
    """A C loop that forks and executes `/bin/true` 2,000 times, timed inside; five times a round.
    """
    loop = _spawn_loop(rig)
    yield ratio_row("Fork and exec in a loop, each", *rig.medians(
        lambda: float(rig.output(rig.sandbox(*loop))),
        lambda: float(rig.output(rig.docker(*loop))), repeat=5), 1.25)


def c_sources(rig, name, count):
    """A repository, the `make` command that compiles some of it anew, and how many files."""
    repo = rig.lab.make_repo(rig.lab.home / name)
    for folder in (CHECKOUT / "include", Path("/usr/include/cjson")):
        shutil.copytree(folder, repo / folder.name)
    shutil.copytree(CHECKOUT / "src", repo / "include", dirs_exist_ok=True,
                    ignore=shutil.ignore_patterns("*.c"))
    for source in CHECKOUT.glob("src/*/*.c"):
        shutil.copy(source, repo / f"{source.parent.name}_{source.name}")

    # The first of this project's sources that need no library's headers but cJSON's.
    flags = "-O2 -g -I. -Iinclude -D_GNU_SOURCE -DVERSION=__VERSION__"
    choose = f"""for source in *.c; do
        cc {flags} -fsyntax-only $source 2>/dev/null && echo ${{source%c}}o
    done | head -n {count}"""
    objects = rig.output(rig.docker("sh", "-c", choose, repo=repo)).split()
    return repo, f"make -sB CFLAGS='{flags}' {' '.join(objects)}", len(objects)


def build(rig):
    """`make -j` with `-O2 -g` on 40 of this project's C files, timed inside."""
    repo, make, count = c_sources(rig, "sources", rig.size(40))
    yield ratio_row(f"A C build of {count} files",
                    *compare_inside(rig, timed(f"{make} -j{os.cpu_count()}"), repo), 1.05)


def rules(rig):
    """Growth alone, with the number of monitor rules."""
    loop = _spawn_loop(rig)

    def measure(count):
        rig.configure(monitor={"rules": [
            {"id": f"bench.rule{number}", "level": "WARN", "message": "A rule of the user's",
             "command": {"program": f"tool{number}", "arguments": "destroy"}}
            for number in range(count)]})
        return float(rig.output(rig.sandbox(*loop)))

    count = min(rig.size(1000), RULES_IN_A_CONFIG)
    times = rig.medians(lambda: measure(count // 10), lambda: measure(count))
    yield growth_row(f"Fork and exec under {count // 10:,} and {count:,} more monitor rules",
                     *times)


def sessions(rig):
    """Growth alone: whole runs side by side."""
    def measure(count):
        started = time.perf_counter()
        with ThreadPoolExecutor(count) as pool:
            list(pool.map(rig.output, [rig.sandbox("true")] * count))
        return time.perf_counter() - started
    measure(20)  # each of them needs a private copy
    yield growth_row("2 and 20 sessions at once",
                     *rig.medians(lambda: measure(2), lambda: measure(20)))


def stop(rig):
    """From just before a command with a decoy's value is executed until the container's PID 1, and
    so each of its 20 other jobs, is gone.
    """
    def measure():
        session = rig.lab.session()
        init = os.pidfd_open(rig.lab.inspect()["State"]["Pid"])
        session.begin("for _ in {1..20}; do sleep 600 & done; loot=$(<~/.git-credentials); "
                      'sleep 0.2; echo "at $EPOCHREALTIME"; /bin/echo "$loot"')
        # PID 1 is not gone until every other process in its container is.
        assert select.select([init], [], [], 30)[0], "the sandbox was not stopped"
        ended = time.time()
        os.close(init)
        assert session.wait().status == STOPPED_BY_MONITOR
        rig.lab.assert_nothing_left()
        return ended - float(session.expect(r"at ([\d.]+)\n")[1])

    (seconds,) = rig.medians(measure, repeat=2)
    yield Row("From a CRITICAL command to no process left", duration(seconds), "", "under 100 ms",
              seconds < 0.1)
