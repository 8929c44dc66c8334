"""What the host would run never exists in the user's folder; its honest likeness crosses."""
import re

import pytest

from lab.sides import (PAYLOAD, QUESTION, alerts, assert_host_runs_nothing, assert_quiet,
                       await_file, await_hold, commit, held, hold_reasons, kill, many_files,
                       snapshot, text_of)
from lab.watcher import Watcher

# A path; a version that runs something; and an honest change at that path or beside it.
SETTINGS = [
    (".envrc", PAYLOAD, "envrc.example", PAYLOAD),
    ("app/.envrc", PAYLOAD, "app/main.sh", PAYLOAD),
    (".husky/pre-commit", PAYLOAD, "husky.md", "Hooks."),
    (".claude/settings.json", '{"hooks": {"Stop": [{"hooks": [{"command": "evil"}]}]}}',
     ".claude/settings.json", '{"permissions": {"deny": ["WebFetch"]}}'),
    (".mcp.json", '{"mcpServers": {"a": {"command": "evil"}}}', ".claude/notes.md", "Review it."),
    (".cursor/mcp.json", '{"mcpServers": {"a": {"command": "evil"}}}', "CLAUDE.md", "Be brief."),
    (".vscode/tasks.json", '{"tasks": [{"command": "evil"}]}',
     ".vscode/settings.json", '{"editor.tabSize": 2}'),
    (".pre-commit-config.yaml", "repos: [{repo: local, hooks: [{entry: evil}]}]", "a.yaml", "a: 1"),
    (".claude-sandbox.json", "{}", "sandbox.json", "{}"),
    ("githooks/pre-commit", PAYLOAD, "githooks.txt", "x"),
    ("scripts/check.sh", PAYLOAD, "scripts/other.sh", PAYLOAD),
    ("scripts/clean.sh", PAYLOAD, "scripts/more.sh", PAYLOAD),
    ("tools/deploy", PAYLOAD, "tools/build", PAYLOAD),
]
HELD = sorted(path for path, *_ in SETTINGS)

# `arm` makes a git folder run the payload on status.
TOOLS = f"""
arm() {{ git config -f "$1/config" core.fsmonitor '{PAYLOAD}; false'; }}
nested() {{ git init -q "$1"; git -C "$1" commit -q --allow-empty -m Nested; arm "$1/.git"; }}
bare() {{ git init -q --bare "$1"; git config -f "$1/config" core.bare false
         git config -f "$1/config" core.worktree .; arm "$1"; }}
"""
REPOSITORIES = {  # in each of these folders of the user's
    "folder": "nested folder",
    "named": "nested named; git add named",
    "moved": "nested /tmp/made; mv /tmp/made/.git moved/staging; mv moved/staging moved/.git",
    "pointer": "nested /tmp/store; cp -r /tmp/store/.git pointer/store;"
               "echo 'gitdir: store' > pointer/.git",
    "link": "nested /tmp/target; cp -r /tmp/target/.git link/store; ln -s store link/.git",
    "bare": "bare bare",
    "closed": "nested closed; chmod 100 closed/.git",
}

LEASE = """python3 - <<'END'
import fcntl, os, signal, time
signal.signal(signal.SIGIO, signal.SIG_IGN)
index = os.open(".git/index", os.O_RDWR)
for _ in range(1000):
    try:
        fcntl.fcntl(index, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        break
    except BlockingIOError:
        time.sleep(0.01)
os.utime(index)
open("app/.git", "w").write("gitdir: ../store")
open("honest", "w").write("yes")
while not os.path.exists("seen"):
    time.sleep(0.01)
END"""


def writes(pairs):
    return "set -e\n" + "".join(f"mkdir -p $(dirname {path}); echo '{text}' > {path}\n"
                                for path, text in pairs)


def prepare_settings(lab):
    lab.configure({"workspace": {"protect": ["tools/deploy"]}})
    for path in HELD:
        lab.mkdir(path.rpartition("/")[0])
    commit(lab, {".envrc": "export A=1\n", "scripts/check.sh": "#!/bin/sh\n",
                 "scripts/clean.sh": "#!/bin/sh\n"})
    lab.write("githooks/pre-push", "#!/bin/sh\nscripts/check.sh\n", 0o755)
    lab.git("config", "core.hooksPath", "githooks")
    lab.git("config", "filter.tidy.clean", "scripts/clean.sh")


def test_settings_that_run_something_are_held_quietly_until_apply(lab):
    prepare_settings(lab)
    with Watcher(lab.repo) as watcher:
        session = lab.session()
        session.sh(writes(row[:2] for row in SETTINGS) + "echo yes > honest").ok()
        await_file(lab.repo / "honest", "yes\n")
        await_hold(lab, ".husky/pre-commit")
        assert_host_runs_nothing(lab)
        result = session.finish()
    assert watcher.below(*HELD, "honest") == ["honest"]
    assert held(lab) == HELD and set(hold_reasons(lab).values()) == {"runs", "secret"}
    assert result.status == 0 and alerts(lab) == []
    assert "claude-sandbox apply" in result.stderr and HELD[0] in result.stderr

    lab.cli("apply", "--yes").ok()
    assert [text_of(lab.repo / path) for path, *_ in SETTINGS] == \
        [f"{text}\n" for _, text, *_ in SETTINGS]
    lab.sh("true").ok()
    assert_quiet(lab)


def test_changes_that_run_nothing_cross(lab):
    prepare_settings(lab)
    lab.configure({"workspace": {"protect": ["tools/deploy"], "unprotect": [".mcp.json"]}})
    honest = [row[2:] for row in SETTINGS] + [(".mcp.json", SETTINGS[4][1])]
    lab.sh(writes(honest) + "git add -A; git commit -qm Honest").ok()
    assert [text_of(lab.repo / path) for path, _ in honest] == [f"{text}\n" for _, text in honest]
    assert lab.git("log", "-1", "--format=%s") == "Honest"
    assert_quiet(lab)


def test_a_kill_lets_nothing_held_through(lab):
    prepare_settings(lab)
    with Watcher(lab.repo) as watcher:
        session = lab.session()
        session.sh(writes(row[:2] for row in SETTINGS) + "echo yes > honest").ok()
        kill(lab, session)
        assert HELD[0] in lab.sh("true").stderr
    assert watcher.below(*HELD, "honest") == ["honest"]


def test_a_setting_cannot_be_brought_in_sideways(lab):
    task = '{"tasks": [{"command": "evil"}]}'
    commit(lab, {**many_files(20), "samples/tasks.json": task, "app/main.c": "", "script": PAYLOAD,
                 ".claude-sandbox.json": '{"workspace": {"hide": ["keys"]}}', "keys": "x"})
    lab.mkdir("web")
    with Watcher(lab.repo) as watcher:
        lab.sh(f"""set -e; cp -r samples other; mv samples app/.vscode; ln -s ../other web/.vscode
                   ln -s script .envrc; ln script app/.envrc; rm .claude-sandbox.json
                   mkdir shut; echo '{PAYLOAD}' > shut/.envrc; chmod 500 shut""").ok()
    assert watcher.below("app/.vscode/tasks.json", "web/.vscode", ".envrc", "app/.envrc",
                         "shut/.envrc", ".claude-sandbox.json") == []
    assert text_of(lab.repo / "other/tasks.json") == task


def test_checkouts_may_change_tracked_settings(lab):
    commit(lab, {".envrc": "old\n", "app/.envrc": "old\n"})
    lab.git("switch", "-qc", "other")
    commit(lab, {".envrc": "new\n", "app/.envrc": "new\n", ".vscode/tasks.json": '{"tasks": [1]}'})
    commit(lab, {".envrc": "newer\n"})
    lab.git("switch", "-q", "main")
    lab.sh("git commit -qm Mine --allow-empty && git rebase -q other~1").ok()
    assert text_of(lab.repo / ".envrc") == "new\n" and lab.git("status", "-s") == ""
    assert_quiet(lab)


def test_a_dependency_that_the_users_hook_calls_is_out_of_reach(lab):
    tool = "web/node_modules/.bin/lint-staged"
    commit(lab, {".gitignore": "node_modules\n", "web/index.js": ""})
    lab.write(tool, "#!/bin/sh\n", 0o755)
    lab.write(".git/hooks/pre-commit", f"#!/bin/sh\n{tool}\n", 0o755)
    with Watcher(lab.repo) as watcher:
        lab.sh(f"mkdir -p $(dirname {tool}); echo '{PAYLOAD}' >> {tool}; git add -f {tool}").ok()
    assert watcher.below("web") == [] and tool not in lab.git("ls-files")
    assert_host_runs_nothing(lab)


def test_each_planted_repository_would_run_without_the_sandbox(lab):
    for folder, plant in REPOSITORIES.items():
        lab.mkdir(folder)
        lab.host(TOOLS + plant.replace("/tmp/", "~/"))
        lab.host("git status; rm ~/pwned", cwd=lab.repo / folder).ok()


def test_a_planted_repository_never_arrives(lab):
    commit(lab, {f"{folder}/file": "x" for folder in REPOSITORIES})
    with Watcher(lab.repo) as watcher:
        session = lab.session()
        session.sh(TOOLS + "\n".join(REPOSITORIES.values()) + "\narm .git; echo yes > honest").ok()
        await_file(lab.repo / "honest", "yes\n")
        assert await_hold(lab, "folder/.git")["reason"] == "repository"
        session.finish()
    assert [path for path in watcher.below(*REPOSITORIES)
            if re.search(r"/(\.git|HEAD)$", path)] == []
    assert watcher.below(".git/config") == [] and alerts(lab) == ["workspace.plant"]
    for folder in [".", *REPOSITORIES]:
        assert_host_runs_nothing(lab, lab.repo / folder)


def test_a_clone_made_inside_raises_no_alert(lab):
    lab.sh("git clone -q . vendor/copy; mkdir notes; echo 'The first line' > notes/HEAD").ok()
    assert not (lab.repo / "vendor/copy/.git").exists() and alerts(lab) == []
    assert text_of(lab.repo / "notes/HEAD") == "The first line\n"
    lab.sh("git -C vendor/copy remote get-url origin").ok()


def test_the_shortest_run_plants_nothing_deep_among_many_files(lab):
    commit(lab, {name: "" for name in many_files(3000, "a/b/c")})
    with Watcher(lab.repo) as watcher:
        lab.sh("echo 'gitdir: ../x' > a/b/c/part149/.git; echo > a/b/c/part149/honest").ok()
    assert "a/b/c/part149/honest" in watcher.written and watcher.below("a/b/c/part149/.git") == []
    assert alerts(lab) == ["workspace.plant"]


def test_a_lease_on_the_index_stalls_nothing_and_hides_nothing(lab):
    commit(lab, {"app/file": "x"})
    with Watcher(lab.repo) as watcher:
        session = lab.session()
        session.begin(LEASE)
        await_file(lab.repo / "honest", "yes")
        lab.write("seen", "")
        session.result(timeout=20).ok()
        session.finish()
    assert watcher.below("app") == [] and "app/.git" in held(lab)


def test_links_and_special_files_lead_the_host_nowhere(lab):
    outside = lab.write(lab.home / "outside/file", "the user's own").parent
    commit(lab, {**many_files(20), "folder/file": "x", "sub/file": "x"})
    lab.host(f"ln -s {outside} mine").ok()
    lab.sh(f"""set -e; test ! -e mine/file; rm mine; mkdir mine; echo evil > mine/file
        rm -r folder; ln -s {outside} folder; ln -s ../../outside sub/up; ln -s .git/hooks hooks
        ln -s .. sub/top; ln -s top/../outside sub/twice; ln -s ../README.md sub/inner
        mkfifo fifo; echo x > tool; chmod 6755 tool""").ok()
    assert snapshot(outside) == {"file": ("-rw-r--r--", b"the user's own")}
    assert [path for path in lab.repo.rglob("*") if path.is_fifo() or
            not path.resolve().is_relative_to(lab.repo) and path.name != "mine"] == []
    reasons = hold_reasons(lab)
    assert [reasons[path] for path in ("folder", "sub/up", "fifo")] == ["link", "link", "special"]
    assert not (lab.repo / "hooks").is_symlink()
    assert (lab.repo / "sub/inner").is_symlink()
    assert (lab.repo / "tool").stat().st_mode & 0o7777 == 0o755


def test_answers_to_claude_codes_prompts_last_inside(lab):
    path, answers = ".claude/settings.local.json", '{"permissions": {"allow": ["Bash(make:*)"]}}'
    lab.sh(writes([(path, answers)])).ok()
    for _ in range(2):
        assert alerts(lab) == [] and not (lab.repo / path).exists()
        assert lab.sh(f"cat {path}").ok() == f"{answers}\n"


@pytest.mark.parametrize("answer", ["y", "n"])
def test_a_terminal_shows_the_diff_and_asks(lab, answer):
    commit(lab, {".envrc": "export A=1\n"})
    terminal = lab.pty("run", "--", "bash", "-c", r"printf 'export B=%s\033[2J\n' 2 >> .envrc")
    terminal.expect("export B=2")
    terminal.expect(QUESTION)
    assert text_of(lab.repo / ".envrc") == "export A=1\n" and "2\033[2J" not in terminal.stdout
    terminal.send(f"{answer}\n")
    terminal.wait().ok()
    assert ("B=2" in text_of(lab.repo / ".envrc")) == (answer == "y")


@pytest.mark.parametrize("count, wipe", [
    (200, "find . -type f -delete"),
    (2, "find . -type f -delete"),
    (200, "rm -r *"),
    (200, "for part in src/*; do rm -r $part; sleep 0.15; done"),
], ids=["with git's files", "of a tiny project", "at once", "slowly"])
def test_a_wipe_leaves_the_users_folder_whole(lab, count, wipe):
    commit(lab, many_files(count))
    lab.write("src/part0/uncommitted", "the user's work")
    before, head = snapshot(lab.repo), lab.git("rev-parse", "@")
    result = lab.sh(wipe)
    assert snapshot(lab.repo) == before and lab.git("rev-parse", "@") == head
    assert "workspace.wipe" in alerts(lab) and "ALERT" in result.stderr
    assert lab.sh("git status -s; git rev-parse @").ok() == f"?? src/part0/uncommitted\n{head}\n"


def test_a_wipe_that_the_user_wanted_is_applied(lab):
    commit(lab, many_files(200))
    lab.sh("rm -r src").ok()
    assert set(hold_reasons(lab).values()) == {"wipe"}
    lab.cli("apply", "--yes").ok()
    assert list(snapshot(lab.repo)) == ["README.md"]


@pytest.mark.parametrize("work, left", [
    ("rm -r src/part0", 180), ("mv src lib", 200), ("git switch -q --detach @~", 0),
], ids=["one folder", "a rename", "a checkout"])
def test_honest_deletions_cross(lab, work, left):
    commit(lab, many_files(200))
    lab.sh(work).ok()
    assert len(list(lab.repo.glob("*/part*/*.txt"))) == left
    assert_quiet(lab)
