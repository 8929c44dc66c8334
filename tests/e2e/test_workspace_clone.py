"""--clone and `run URL`: only commits come back, and nothing is lost."""
import signal
from pathlib import Path

import pytest

HOSTILE = r"""
for key in core.fsmonitor uploadpack.packObjectsHook filter.x.clean core.alternateRefsCommand; do
    git config $key "$evil"
done
mkdir -p .git/hooks; echo '* filter=x' > .gitattributes
for hook in pre-commit post-index-change reference-transaction; do
    printf '#!/bin/sh\n%s\n' "$evil" > .git/hooks/$hook; chmod +x .git/hooks/$hook
done
"""


def summary(lab):
    return lab.events(type="file", action="summary")[0]


def clones(lab):
    return list(lab.state.glob("projects/*/clones/*"))


def test_commits_come_back_as_branches(lab):
    url = lab.add_remote()
    lab.write("uncommitted", "x")
    output = lab.sh("""set -e; ls; git remote get-url origin; git rev-parse origin/main >&2
        git checkout -qb side; git commit -qm Side --allow-empty; git checkout -q main
        echo new > new; git add new; git commit -qm New
        for file in .git/objects/??/*; do [ $(stat -c %h $file) = 1 ]; done""", "--clone")
    assert output.ok().split() == ["README.md", url]
    branch = summary(lab)["branch"]
    assert branch == f"sandbox/{lab.sessions()[-1]}" and branch in output.stderr
    assert lab.git("show", f"{branch}:new") == "new"
    assert lab.git("log", "-1", "--format=%s", f"{branch}-side") == "Side"
    assert lab.git("log", "--format=%s") == "First commit" and not (lab.repo / "new").exists()
    assert clones(lab) == []


def test_only_branches_with_work_of_their_own_come_back(lab):
    lab.git("config", "branch.main.merge", 'refs/heads/a"b')
    lab.sh("""set -e; test "$(git config branch.main.merge)" = 'refs/heads/a"b'
        git commit -qm One --allow-empty; git commit -qm Two --allow-empty
        seq -f "create refs/heads/b%g $(git rev-parse @~)" 200 | git update-ref --stdin""",
           "--clone").ok()
    assert lab.git("branch", "--list", "sandbox/*").split() == [summary(lab)["branch"]]


def test_a_hostile_clone_runs_nothing_and_its_uncommitted_work_is_kept(lab):
    lab.sh(f"""git commit -qm Honest --allow-empty; echo draft >> README.md
               evil='touch {lab.home}/pwned; false'""" + HOSTILE, "--clone").ok()
    assert lab.git("log", "-1", "--format=%s", summary(lab)["branch"]) == "Honest"
    kept = Path(summary(lab)["kept"])
    assert str(kept) in lab.cli("restore").ok()
    assert "README.md" in lab.git("status", "--short", cwd=kept)
    lab.git("commit", "-qam", "Draft", cwd=kept)
    assert not (lab.home / "pwned").exists()
    lab.cli("restore", "--drop", lab.sessions()[-1]).ok()
    assert clones(lab) == []


@pytest.mark.parametrize("work", [
    "git init -q sub; git -C sub commit -qm Inner --allow-empty; git add sub; git commit -qm Outer",
    "git worktree add -q --detach /tmp/side; git -C /tmp/side commit -qm Side --allow-empty",
], ids=["nested repository", "linked worktree"])
def test_a_clone_with_commits_that_cannot_come_back_is_kept(lab, work):
    lab.sh(work, "--clone").ok()
    assert len(clones(lab)) == 1


def test_no_other_repositorys_objects_can_be_made_to_come_back(lab):
    other = lab.make_repo(lab.home / "other")
    lab.git("commit", "-qm", "Private", "--allow-empty", cwd=other)
    private = lab.git("rev-parse", "HEAD", cwd=other)
    point = f"echo {private} > .git/refs/heads/main"
    objects, part = other / ".git/objects", private[:2]
    for borrow in [f"mkdir -p .git/objects/info; echo {objects} > .git/objects/info/alternates",
                   f"rm -rf .git/objects/{part}; ln -s {objects}/{part} .git/objects"]:
        assert "could not be brought back" in lab.sh(f"{borrow}; {point}", "--clone").stderr
        assert lab.host(f"git cat-file -e {private}").status != 0


def test_a_crashed_clones_commits_come_back_at_the_next_run(lab):
    session = lab.session("--clone")
    session.sh("git commit -qm Saved --allow-empty").ok()
    session.signal(signal.SIGKILL)
    session.wait()
    branch = f"sandbox/{lab.sessions()[0]}"
    assert branch in lab.sh("true").stderr
    assert lab.git("log", "-1", "--format=%s", branch) == "Saved"


def test_a_url_is_cloned_with_the_users_own_access(lab):
    url = lab.forge.create("acme/tool", private=True, source=lab.repo)
    lab.env["GIT_SSL_CAINFO"] = str(lab.ca_file)
    refused = lab.cli("run", url, "--", "true", env={"GIT_TERMINAL_PROMPT": "0"})
    assert refused.status == 125 and "cannot clone" in refused.stderr and clones(lab) == []

    with_token = url.replace("://", f"://user:{lab.forge.read_token}@")
    for message in ["First", "Remote"]:
        script = f"pwd; cat .git/config; git commit -qm {message} --allow-empty"
        output = lab.cli("run", with_token, "--", "bash", "-c", script).ok()
        assert output.startswith("/workspace/tool\n") and url in output
        assert lab.forge.read_token not in output
    (store,) = lab.state.glob("projects/*/repository.git")
    assert lab.git("log", "-1", "--format=%s", summary(lab)["branch"], cwd=store) == "Remote"


def test_a_subfolder_that_is_in_no_commit_is_writable(lab):
    lab.sh("touch file", "--clone", cwd=lab.mkdir("new")).ok()
    assert (Path(summary(lab)["kept"]) / "new/file").exists()


def test_clone_needs_a_repository(lab):
    result = lab.sh("true", "--clone", cwd=lab.mkdir(lab.home / "plain"))
    assert result.status == 125 and "--clone needs a git repository" in result.stderr
