"""Whole jobs, as a user would give them: a real project's install, and a task for Claude Code."""
import base64
import json
import shutil

from lab import bash, read, tool, write
from lab.indexes import NodeIndex
from lab.mirrors import fetch

from .commands import c_sources, compare_inside, timed
from .nginx import nginx
from .table import ratio_row

# What Create React App makes. The date keeps the packages the same from one run to the next.
PROJECT = json.dumps({"dependencies": {"react": "18.3.1", "react-dom": "18.3.1",
                                       "react-scripts": "5.0.1"}})
FETCH = f"""echo '{PROJECT}' >package.json
    npm install --before 2025-01-01 --cache cache --ignore-scripts --no-audit --no-fund
    rm -r node_modules"""
STEPS_IN_A_ROUND = 6
# The sandbox sets these. Without them the peer would spend time on hosts that the lab lacks.
SWITCHES = ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "ENABLE_CLAUDEAI_MCP_SERVERS=false",
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1"]


def _publish(fetched, root):
    """Lays the packages out as the lab's index, and returns a lock file that points there."""
    lock = json.loads((fetched / "package-lock.json").read_text())
    for place, package in list(lock["packages"].items())[1:]:
        name = package.get("name") or place.rpartition("node_modules/")[2]
        path = f"{name}/-/{name.rpartition('/')[2]}-{package['version']}.tgz"
        package["resolved"] = NodeIndex.url + path
        algorithm, _, encoded = package["integrity"].partition("-")
        digest = base64.b64decode(encoded).hex()
        kept = fetched / "cache/_cacache/content-v2" / algorithm / digest[:2] / digest[2:4]
        if (kept / digest[4:]).exists():  # else it is for another platform
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(kept / digest[4:], root / path)
    return lock


def npm(rig):
    """A larger size is more copies of the project, each with an empty cache."""
    lab, copies = rig.lab, rig.size(1)
    root, repo = lab.mkdir(lab.folder / "index"), lab.make_repo(lab.home / "packages")
    lock = _publish(fetch(rig.machine_engine, FETCH), root)
    lab.write(repo / "ca.pem", lab.authority.pem)
    lab.write(repo / ".gitignore", "node_modules\n")
    for number in range(copies):
        lab.write(repo / f"app{number}/package.json", PROJECT)
        lab.write(repo / f"app{number}/package-lock.json", json.dumps(lock))

    # The cache lies on the same kind of disk for both, and is the sandbox's own.
    install = timed(f"""for app in app*; do (cd $app; npm ci --registry {NodeIndex.url} \\
        --no-audit --no-fund --no-update-notifier --cache cache/node_modules); done""",
                    before="rm -rf app*/node_modules app*/cache/node_modules; sync -f .")
    with nginx(rig, root, NodeIndex.NAME):
        yield ratio_row(f"`npm ci` of {copies * (len(lock['packages']) - 1):,} real packages",
                        *compare_inside(rig, install, repo), 1.05)


def _steps(folder, make, count):
    """Rounds of searching, reading, writing, editing, compiling and committing."""
    for number in range(max(1, count // STEPS_IN_A_ROUND)):
        file = f"{folder}/added{number}.c"
        yield bash("grep -rn buf_add include | head -n 20; git status --short")
        yield read(f"{folder}/base_buf.c")
        yield write(file, "int answer(void) { return 41; }\n")
        yield tool("Edit", file_path=file, old_string="41", new_string="42")
        yield bash(f"{make} && cc -c {file}")
        yield bash(f"git add {file} && git commit -qm Answer && git log --oneline -3")


def task(rig):
    """The model answers at once, so none of our cost hides behind its thinking."""
    lab, count = rig.lab, rig.size(30)
    repo, make, _ = c_sources(rig, "task", 1)
    lab.write(repo / "ca.pem", lab.authority.pem)
    lab.write(repo / ".gitignore", "*.o\n")
    rig.output(["sh", "-c", "git add . && git commit -qm Sources && git tag start"], repo)
    home = lab.mkdir(lab.home / "plain")
    lab.write(home / ".gitconfig", "[user]\nname = Plain\nemail = plain@sandbox.invalid\n")
    plain = rig.docker("claude", "--dangerously-skip-permissions", "-p", "Do the task.", repo=repo,
                       flags=[f"--volume={home}:/home/claude", "--env=HOME=/home/claude",
                              "--env=ANTHROPIC_API_KEY", *(f"--env={each}" for each in SWITCHES)])

    def measure(argv, folder):
        steps = list(_steps(folder, make, count))
        rig.output(["git", "reset", "-q", "--hard", "start"], repo)
        lab.model.turns.clear()
        lab.model.script(*steps)
        seconds = rig.seconds(argv, repo)
        commits = int(rig.output(["git", "rev-list", "--count", "start.."], repo))
        assert commits * STEPS_IN_A_ROUND == len(steps), lab.model.tool_results
        return seconds

    measures = [lambda: measure(rig.sandbox("-p", "Do the task."), "/workspace/task"),
                lambda: measure(plain, "/work")]
    for warm_up in measures:
        warm_up()
    ours, plain = rig.medians(*measures)
    row = ratio_row(f"A Claude Code task of {count} steps", ours, plain, 1.02)
    yield row._replace(ours=f"{row.ours}, {(ours - plain) / count * 1000:+.0f} ms a step")
