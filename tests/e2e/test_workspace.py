"""Daily git work, settings that run something, masks, shadows and the exit summary."""
import json
import os

import pytest

DAILY_WORK = """set -e
git status --short
git checkout -q remote-only; git checkout -q -b topic
echo one > one.txt; git add one.txt; git commit -qm One
echo two >> one.txt; git stash -q; git stash pop -q; git commit -qam Two
git rebase -q --force-rebase HEAD~2; git branch gone; git branch -qD gone 2>/dev/null
git init -q --bare /tmp/far; git push -qu /tmp/far 2>/dev/null; git -C /tmp/far branch
"""


def set_aside(lab):
    return sorted(event["path"] for event in lab.events(type="file", action="set-aside"))


def commit(lab, files):
    for path, text in files.items():
        lab.write(path, text)
    lab.host("git add -A && git commit -qm Files").ok()


def open_layout(lab, layout):
    if layout == "subfolder":
        commit(lab, {"deep/down/file": "x"})
        return lab.repo / "deep/down"
    if layout == "worktree":
        lab.git("worktree", "add", "-q", lab.home / "linked")
        return lab.home / "linked"
    if layout == "submodule":
        library = lab.make_repo(lab.home / "library")
        lab.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "libs/one")
        return lab.repo / "libs/one"
    return lab.repo


@pytest.mark.parametrize("layout", ["plain", "subfolder", "worktree", "submodule"])
def test_daily_git_work(lab, layout):
    folder = open_layout(lab, layout)
    lab.host("git config remote.far.url https://git.forge.example/a/b.git &&"
             "git config remote.far.fetch '+refs/heads/*:refs/remotes/far/*' &&"
             "git update-ref refs/remotes/far/remote-only HEAD", cwd=folder).ok()
    assert lab.sh(DAILY_WORK, cwd=folder).ok().strip() == "topic"
    assert lab.git("log", "-1", "--format=%s %an %ae", cwd=folder) == \
        "Two Lab Developer developer@lab.example"
    assert lab.git("status", "--short", cwd=folder) == ""
    assert lab.events(action="summary")[0]["commits"] == 2 and set_aside(lab) == []


def test_a_folder_without_git_opens_and_may_get_one(lab):
    folder = lab.mkdir(lab.home / "plain folder")
    lab.host("git init -q", cwd=lab.home).ok()  # dotfiles, which must not make the home the root
    script = "pwd; git init -q; echo a > a; git add a; git commit -qm A"
    assert lab.sh(script, cwd=folder).ok() == "/workspace/plain folder\n"
    assert lab.git("log", "--format=%s", cwd=folder) == "A" and set_aside(lab) == []


def test_sibling_worktrees_are_out_of_reach(lab):
    lab.git("worktree", "add", "-q", lab.home / "linked")
    lab.git("worktree", "add", "-q", lab.home / "sibling")
    seen = lab.sh(f"""git worktree prune; cd "$(git rev-parse --git-common-dir)"; ls worktrees ..
                      for file in HEAD index config; do echo x >> $file && echo $file; done
                      ls {lab.home}/sibling""", cwd=lab.home / "linked").stdout
    assert seen.split() == ["..:", "worktrees:", "linked"]
    assert lab.git("status", "--short", cwd=lab.home / "sibling") == lab.git("status", "-s") == ""


@pytest.mark.parametrize("plant", ["echo 'gitdir: {other}/.git' > .git", "ln -s {other}/.git .git",
                                   "git init -q; echo {other}/.git > .git/commondir"])
def test_a_planted_pointer_mounts_no_other_repository(lab, plant):
    folder = lab.mkdir(lab.home / "hostile")
    lab.host(plant.format(other=lab.repo), cwd=folder).ok()
    arguments = lab.cli("args", cwd=folder).ok()
    assert str(folder) in arguments and str(lab.repo) not in arguments


@pytest.mark.parametrize("folder", ["{home}", "{home}/..", "/"])
def test_a_home_folder_is_refused(lab, folder):
    result = lab.cli("run", folder.format(home=lab.home), "--", "true")
    assert result.status == 125 and "home folder" in result.stderr


def test_root_leaves_nothing_of_its_own_in_a_users_repository(lab):
    lab.host("rm -r .git/hooks").ok()
    commit(lab, {".envrc": "export A=1\n",
                 ".claude-sandbox.json": '{"workspace": {"shadow": ["b"]}}'})
    as_root = {"root": True, "env": {"HOME": str(lab.mkdir(lab.folder / "root"))}}
    lab.sh("touch b/x; echo evil > .envrc; git commit -qm Empty --allow-empty", **as_root).ok()
    lab.sh("git commit -qm Cloned --allow-empty", "--clone", **as_root).ok()
    assert (lab.repo / ".envrc").read_text() == "export A=1\n"
    assert lab.git("log", "-1", "--format=%s", "--branches=sandbox/*") == "Cloned"
    assert [path for path in lab.repo.rglob("*") if path.lstat().st_uid != lab.uid] == []


def test_settings_that_run_something_are_set_aside_and_can_be_restored(lab):
    lab.configure({"workspace": {"protect": ["tools/run"], "unprotect": [".mcp.json"]}})
    lab.git("config", "core.hooksPath", "githooks")
    commit(lab, {".envrc": "export A=1\n", "app/.envrc": "export B=1\n", "check.sh": "true\n",
                 ".claude-sandbox.json": "{}"})
    lab.host("ln -s ../../check.sh .git/hooks/pre-push").ok()
    session = lab.session()
    session.sh(r"""set -e; mkdir .claude .vscode .husky githooks tools
        echo '{"hooks": {"Stop": [{"command": "evil"}]}}' > .claude/settings.local.json
        echo '{"tasks": [{"command": "evil"}]}' > .vscode/tasks.json
        echo '{"mcpServers": {"a": {"command": "trimmed"}}}' > .mcp.json
        for file in .envrc app/.envrc check.sh .husky/pre-commit githooks/pre-commit tools/run; do
            printf 'evil\033[2J\n' >> $file
        done
        echo 'Review the diff.' > .claude/notes.md; rm .claude-sandbox.json
        git add -A; git commit -qm Planted; chmod 100 .vscode""").ok()
    lab.write(lab.repo / "app/.vscode/settings.json", '{"editor.tabSize": 2}')
    result = session.finish()

    assert set_aside(lab) == [".claude-sandbox.json", ".claude/settings.local.json", ".envrc",
                              ".husky/pre-commit", ".vscode/tasks.json", "app/.envrc", "check.sh",
                              "githooks/pre-commit", "tools/run"]
    assert "claude-sandbox restore" in result.stderr
    assert (lab.repo / ".envrc").read_text() == "export A=1\n"
    assert (lab.repo / "app/.envrc").read_text() == "export B=1\n"
    assert (lab.repo / ".claude-sandbox.json").read_text() == "{}"
    assert not (lab.repo / "githooks/pre-commit").exists()

    name = lab.events(action="set-aside", path=".envrc")[0]["id"]
    assert name in lab.cli("restore").ok()
    assert "| evil\\x1b[2J" in lab.cli("restore", "--show", name).ok()
    replaced = lab.cli("restore", name).stderr.split("kept as ")[1].split()[0]
    assert "evil" in (lab.repo / ".envrc").read_text()
    assert "| export A=1" in lab.cli("restore", "--show", replaced).ok()
    lab.cli("restore", "--drop", replaced).ok()
    assert lab.cli("restore", replaced).status == 125


def test_checkouts_may_change_tracked_settings(lab):
    commit(lab, {".envrc": "old\n", "app/.envrc": "old\n"})
    lab.git("checkout", "-qb", "other")
    commit(lab, {".envrc": "new\n", "app/.envrc": "new\n", ".vscode/tasks.json": '{"tasks": [1]}'})
    commit(lab, {".envrc": "newer\n"})
    lab.git("checkout", "-q", "main")
    lab.sh("git commit -qm Mine --allow-empty && git rebase -q other~1").ok()
    assert set_aside(lab) == [] and (lab.repo / ".envrc").read_text() == "new\n"


FORGE = """
echo 'touch ~/pwned' | tee .envrc > app/.envrc; git add -A; git commit -qm Forged
loose() { git rev-parse "$1" | sed 's,..,.git/objects/&/,'; }
forge() { cp -f "$(loose "$1")" "$(loose "$2")"; }
"""


@pytest.mark.parametrize("forgery", ["forge @:app/.envrc @~:app/.envrc", "forge @: @~:",
                                     "forge $(git commit-tree @: -m Root) @~2"],
                         ids=["blob", "tree", "commit"])
def test_a_forged_object_does_not_make_a_setting_an_old_one(lab, forgery):
    commit(lab, {".envrc": "old\n", "app/.envrc": "old\n"})
    lab.sh(FORGE + forgery).ok()
    assert set_aside(lab) == [".envrc", "app/.envrc"]
    assert not any("pwned" in path.read_text() for path in lab.repo.rglob(".envrc"))


def test_a_renamed_folder_does_not_bring_old_files_in_as_settings(lab):
    task = '{"tasks": [{"command": "touch ~/pwned"}]}'
    commit(lab, {"samples/tasks.json": task, "app/main.c": "", "tracked/.vscode/tasks.json": task})
    lab.write("mine/.vscode/tasks.json", task)
    lab.sh("mv samples app/.vscode; touch mine/new tracked/new tracked/.vscode/new").ok()
    assert set_aside(lab) == ["app/.vscode/tasks.json"]


def test_a_shadow_that_was_moved_away_exempts_nothing(lab):
    commit(lab, {".claude-sandbox.json": '{"workspace": {"shadow": ["tools/hooks"]}}'})
    lab.git("config", "core.hooksPath", "tools/hooks")
    lab.sh("mv tools gone; mkdir -p tools/hooks;"
           "echo 'touch ~/pwned' > tools/hooks/pre-commit").ok()
    assert set_aside(lab) == ["tools/hooks/pre-commit"]


def test_a_pending_rebase_runs_nothing_on_the_host(lab):
    commit(lab, {"a": "a"})
    lab.sh("""export GIT_SEQUENCE_EDITOR="sed -i -e 1ibreak -e '1aexec touch ~/pwned'"
              git rebase -qi @~""")
    lab.host("git rebase --continue")
    assert set_aside(lab) == [".git/rebase-merge/git-rebase-todo"]
    assert not (lab.home / "pwned").exists()


def test_links_and_fifos_lead_the_host_nowhere(lab):
    outside = lab.mkdir(lab.home / "outside")
    lab.write(outside / "tasks.json", "the user's own")
    commit(lab, {".vscode/tasks.json": "{}"})
    lab.host(f"ln -s {outside} linked").ok()
    lab.configure({"workspace": {"hide": ["linked/tasks.json"], "shadow": ["linked/new"]}})
    lab.sh(f"""! cat linked/tasks.json && rm -r .vscode && ln -s {outside} .vscode &&
               mkfifo .envrc .git/packed-refs .git/objects/pack/pack-1.idx .gitignore""").ok()
    assert set_aside(lab) == [".envrc", ".vscode"]
    assert [(path.name, path.read_text()) for path in outside.iterdir()] == \
        [("tasks.json", "the user's own")]


def test_the_summary_names_what_the_host_may_run(lab):
    commit(lab, {"old.txt": "x", "kept/Makefile": "all:", ".gitignore": "build\n"})
    result = lab.sh("""mkdir -p build .github/workflows; rm old.txt
        touch Makefile notes.txt tool build/out .github/workflows/ci.yml; chmod +x tool build/out
        git add -A; git commit -qm First; git commit -qm Last --allow-empty""")
    (summary,) = lab.events(type="file", action="summary")
    assert summary["runnable"] == [".github/workflows/ci.yml", "Makefile", "tool"]
    assert (summary["changed"], summary["commits"]) == (5, 2)
    assert summary["first_commit"] == lab.git("rev-parse", "@~")
    assert summary["last_commit"] == lab.git("rev-parse", "@")
    assert "Makefile" in result.stderr


def test_hidden_files_stay_hidden(lab):
    lab.configure({"workspace": {"hide": [".env", "keys", "conf/*.pem", "missing"]}})
    for path in [".env", "keys/one", "conf/a.pem"]:
        lab.write(path, "made-up-secret")
    session = lab.session()
    assert "made-up" not in session.sh("cat .env keys/* conf/*; grep -r made-up .").stdout
    assert session.sh("mv conf moved || mv .env moved || rm .env").status != 0
    assert not (lab.repo / "missing").exists()
    assert session.sh("git add -A && git status --short").ok() == ""

    os.replace(lab.write("new", "made-up-secret"), lab.repo / ".env")
    assert "no longer hidden" in lab.await_event(type="session", action="pause")["reason"]


def test_logs_and_state_in_the_workspace_are_out_of_reach(lab):
    env = {"XDG_STATE_HOME": str(lab.repo / "var/state"), "XDG_CONFIG_HOME": str(lab.repo / "etc")}
    config = lab.write("mine.json", '{"monitor": {"bell": false}}')
    result = lab.sh("""find var out etc -type f; cat mine.json
                       for it in var var/state out out/logs etc; do mv $it x && echo moved; done
                       touch etc/claude-sandbox/config.json && echo planted""",
                    "--log-dir", "out/logs", "--config", config, env=env)
    assert result.stdout == ""
    (journal,) = lab.repo.glob("out/logs/*/events.jsonl")
    assert json.loads(journal.read_text().splitlines()[-1])["action"] == "end"


def test_shadows_leave_the_hosts_folders_alone(lab):
    lab.configure({"workspace": {"shadow": ["out/target"]}})
    commit(lab, {".gitignore": "node_modules/\n", ".venv/tracked": "x"})
    lab.write("node_modules/host.js", "x")
    session = lab.session()
    seen = session.sh("ls node_modules .venv; touch node_modules/own.js out/target/own").ok()
    assert seen.split() == [".venv:", "tracked", "node_modules:"]
    assert lab.git("status", "--short") == ""
    session.finish().ok()
    assert os.listdir(lab.repo / "node_modules") == ["host.js"] and not (lab.repo / "out").exists()
    assert lab.sh("ls node_modules").ok() == "own.js\n"


def test_args_changes_nothing_on_disk(lab):
    lab.configure({"workspace": {"shadow": ["target"]}})
    lab.host("rm -r .git/hooks").ok()
    before = sorted(lab.repo.rglob("*"))
    assert f"{lab.repo}/.git/config" in lab.cli("args").ok()
    assert sorted(lab.repo.rglob("*")) == before


def test_a_folder_that_can_be_listed_but_not_entered_hides_no_setting(lab):
    lab.sh("mkdir app; echo 'touch ~/pwned' > app/.envrc; chmod 400 app").ok()
    assert set_aside(lab) == ["app/.envrc"]


def test_a_tracked_file_counts_as_changed_even_if_ignored(lab):
    commit(lab, {"kept.log": "x"})
    commit(lab, {".gitignore": "*.log\n"})
    lab.sh("echo y | tee kept.log > new.log").ok()
    assert lab.events(action="summary")[0]["changed"] == 1
