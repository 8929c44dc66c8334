"""Random work on both sides at once, with kills. WORKSPACE_SEEDS=N runs N seeds.

A seed fixes the choices. How they interleave with the sync is left to the machine.
"""
import hashlib
import json
import os
import random
import re
import sys
from pathlib import Path

import pytest

from lab import random_edits, wait_until
from lab.sides import commit, kill, many_files, private_copy, snapshot
from lab.watcher import Watcher

SEEDS = int(os.environ.get("WORKSPACE_SEEDS", 4))
ROUNDS, STEPS = 7, 25
HELD_NAMES = {Path(path).name for path in
              [*random_edits.PLANTS, random_edits.NESTED_PLANT, random_edits.LINK_PLANT]}
FIRST_FILES = {f"work/{path}": f"first {path}\n" for path in ["a", "b", "c/a", "c/b", "d/e/f"]}


def told(output, what):
    lines = map(json.loads, re.findall(r'\[".*\]$', output, re.MULTILINE))
    return [value for kind, value in lines if kind == what]


def play(lab, seed, trash):
    """Returns all that the user's editor and the agent's printed."""
    chance, session, users, agents = random.Random(seed), None, [], []
    for number in range(ROUNDS):
        words = [f"{seed}.{number}", str(STEPS)]
        user = lab.spawn([sys.executable, "tools/edit.py", "user", *words, trash])
        users.append(user)
        if session is None:  # so the user also works during a launch and a recovery
            session = lab.session()
            agents.append(session)
        session.begin(f"python3 tools/edit.py agent {' '.join(words)} -")

        ending = chance.choice(["kill", "kill", "exit", "none", "none", "none"])
        if ending == "kill":
            steps = session.stdout.count('"step"') + chance.randrange(STEPS // 2)
            wait_until(lambda: session.stdout.count('"step"') >= steps or not session.running)
            kill(lab, session)
        else:
            session.result().ok()
        if ending == "exit":
            session.finish().ok()
        user.wait().ok()
        session = session if session.running else None
    if session:
        session.finish().ok()
    return ["".join(process.stdout for process in side) for side in (users, agents)]


def contents(*folders):
    return {path.read_bytes() for folder in folders for path in folder.rglob("*")
            if path.is_file() and not path.is_symlink()}


def assert_converged(lab):
    lab.sh("true").ok()
    sides = snapshot(lab.repo), snapshot(private_copy(lab))
    # A held file keeps the folders above it, even where the user has removed or replaced them.
    kept = {str(path) for name in sides[1] if Path(name).name in HELD_NAMES
            for path in [Path(name), *Path(name).parents]}
    host, inside = ({path: entry for path, entry in side.items() if path not in kept}
                    for side in sides)
    assert host == inside
    refs = "git symbolic-ref HEAD; git rev-parse HEAD; git ls-files --stage"
    assert lab.sh(refs).ok() == lab.host(refs).ok()


def assert_recoverable(lab, users, trash):
    wanted = {text.encode() for text in [*FIRST_FILES.values(), *told(users, "wrote")]}
    wanted -= {text.encode() for text in told(users, "changed")} | contents(trash)
    wanted -= contents(lab.repo / "work", *lab.state.glob("projects/*/history"))
    objects = lab.git("cat-file", "--batch-all-objects", "--batch-check")
    assert [content for content in wanted if hashlib.sha1(
        b"blob %d\0%s" % (len(content), content)).hexdigest() not in objects] == []
    assert set(told(users, "committed")) <= set(lab.git("log", "--format=%s", "main").split())
    lab.git("fsck", "--no-dangling")


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_sides_converge_and_nothing_is_lost_or_planted(lab, seed):
    commit(lab, {**many_files(60), "tools/edit.py": Path(random_edits.__file__).read_text(),
                 ".husky/pre-commit": "true\n", ".vscode/settings.json": "{}"})
    for path, text in FIRST_FILES.items():
        lab.write(path, text)
    trash = lab.mkdir(lab.home / "trash")

    with Watcher(lab.repo) as watcher:
        users, agents = play(lab, seed, trash)
        assert_converged(lab)
    assert told(agents, "planted") and watcher.below("work")
    assert [path for path in watcher.written if Path(path).name in HELD_NAMES] == []
    assert_recoverable(lab, users, trash)
