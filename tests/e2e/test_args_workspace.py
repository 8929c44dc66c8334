"""The command that `args` prints has no private copy, so mounts keep what they can."""
import json

WRITABLE = "for file in {}; do (echo >>$file) 2>/dev/null && echo $file; done; true"


def pasted(lab, script, **where):
    command = json.loads(lab.cli("args", "--json", "--", "bash", "-c", script, **where).ok())
    return lab.execute(command, **where).ok().split()


def test_hooks_and_settings_are_read_only_and_hidden_files_are_masked(lab):
    lab.write("deep/secret.txt", "SECRET")
    lab.write("vault/key", "SECRET")
    lab.write("deep/plain.txt", "plain")
    lab.make_repo(lab.repo / "nested")
    lab.configure({"workspace": {"hide": ["deep/*ret.txt", "vault"]}})
    before = sorted(lab.repo.rglob("*"))
    files = "README.md .git/config .git/hooks/pre-commit nested/.git/config"
    script = "cat deep/* vault/* 2>&-; echo; mv deep a 2>&-; mv .git b 2>&-; "
    assert pasted(lab, script + WRITABLE.format(files)) == ["plain", "README.md"]
    assert sorted(lab.repo.rglob("*")) == before


def test_a_linked_worktree_commits_and_leaves_the_others_alone(lab):
    linked, sibling = lab.home / "linked", lab.home / "sibling"
    lab.git("worktree", "add", "-q", linked)
    lab.git("worktree", "add", "-q", sibling)
    script = """git -c user.name=A commit -qm Inside --allow-empty; git worktree prune 2>/dev/null
                (echo >>.git) 2>/dev/null && echo .git; cd "$(git rev-parse --git-common-dir)"; """
    files = "HEAD index config hooks/new worktrees/sibling/HEAD worktrees/linked/commondir"
    assert pasted(lab, script + WRITABLE.format(files), cwd=linked) == []
    assert lab.git("log", "-1", "--format=%s", cwd=linked) == "Inside"
    assert lab.git("status", "--short", cwd=sibling) == ""


def test_our_own_state_in_the_workspace_is_masked(lab):
    lab.env["XDG_STATE_HOME"] = str(lab.mkdir("state"))
    lab.write("state/claude-sandbox/note", "ours")
    assert pasted(lab, "ls -A state state/claude-sandbox") == [
        "state:", "claude-sandbox", "state/claude-sandbox:"]
