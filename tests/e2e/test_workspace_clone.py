"""--clone and `run URL`: the same private copy, with nothing crossing by itself."""
import json

from lab import bash, say
from lab.sides import (GIT_STATE, PAYLOAD, alerts, assert_host_runs_nothing, commit, hold_reasons,
                       kill, snapshot, summary, text_of)
from lab.watcher import Watcher

HOSTILE = rf"""
for key in core.fsmonitor uploadpack.packObjectsHook filter.x.clean core.alternateRefsCommand; do
    git config $key '{PAYLOAD}; false'
done
mkdir -p .git/hooks; echo '* filter=x' > .gitattributes
for hook in pre-commit post-index-change reference-transaction; do
    printf '#!/bin/sh\n{PAYLOAD}\n' > .git/hooks/$hook; chmod +x .git/hooks/$hook
done
"""


def test_commits_come_back_as_branches(lab):
    url = lab.add_remote()
    lab.write("uncommitted", "x")
    before = snapshot(lab.repo), lab.host(GIT_STATE).ok()
    result = lab.sh("""set -e; ls; git remote get-url origin; git rev-parse origin/main >&2
        git switch -qc side; git commit -qm Side --allow-empty; git switch -q main
        echo new > new; git add new; git commit -qm New; git commit -qm Last --allow-empty
        seq -f "create refs/heads/b%g $(git rev-parse @~)" 200 | git update-ref --stdin""",
                    "--clone")
    assert result.ok().split() == ["README.md", "uncommitted", url]
    branch = summary(lab)["branch"]
    assert branch == f"sandbox/{lab.sessions()[-1]}" and branch in result.stderr
    assert lab.git("branch", "--list", "sandbox/*").split() == [branch, f"{branch}-side"]
    assert lab.git("show", f"{branch}:new") == "new"
    assert lab.git("log", "-1", "--format=%s", f"{branch}-side") == "Side"
    assert (snapshot(lab.repo), lab.host(GIT_STATE).ok()) == before


def test_diff_and_apply_work_while_it_runs_and_nothing_else_crosses(lab):
    session = lab.session("--clone")
    lab.write("users", "x")
    with Watcher(lab.repo) as watcher:
        session.sh("echo agents >> README.md; echo draft > draft; echo x > .envrc").ok()
        lab.cli("shell", "--", "true").ok()
        diff = lab.cli("diff").ok()
    assert watcher.written == set() and "+agents" in diff and "users" not in diff
    assert hold_reasons(lab) == {".envrc": "secret"} and "draft" in diff

    lab.cli("apply", "--yes", "--", "draft").ok()
    assert text_of(lab.repo / "draft") == "draft\n"
    session.sh("test ! -e users && echo more >> draft").ok()
    session.finish().ok()
    assert [text_of(lab.repo / path) for path in ("draft", "README.md")] == \
        ["draft\n", "# A project\n"]
    lab.cli("apply", "--yes").ok()
    assert [text_of(lab.repo / path) for path in ("draft", "README.md", "users")] == \
        ["draft\nmore\n", "# A project\nagents\n", "x"]


def test_several_agents_work_apart_and_each_can_be_applied(lab):
    sessions = [lab.session("--clone") for _ in range(2)]
    for name, session in zip("ab", sessions):
        assert session.sh(f"echo x > {name}; git add .; git commit -qm {name}; ls").ok().split() \
            == ["README.md", name]
    for session in sessions:
        session.finish().ok()
    for name, session in zip("ab", lab.sessions()):
        assert lab.git("log", "--format=%s", f"sandbox/{session}") == f"{name}\nFirst commit"
        lab.cli("apply", session, "--yes")
    assert sorted(snapshot(lab.repo)) == ["README.md", "a", "b"]


def test_apply_spares_what_the_user_changed_since(lab):
    lab.sh("echo agents > README.md", "--clone").ok()
    lab.write("README.md", "users\n")
    assert "README.md" in lab.cli("apply", "--yes").output
    assert text_of(lab.repo / "README.md") == "users\n"


def test_continue_resumes_the_conversation_and_its_work(lab):
    lab.claude(bash("git commit -qm Begun --allow-empty; echo half-done > draft"), say("Paused."),
               prompt="Remember the walrus.", flags=["--clone"]).ok()
    lab.model.requests.clear()
    lab.claude(bash("git add draft; git commit -qm Ended"), flags=["--clone"],
               words=["--continue"]).ok()
    assert any("walrus" in request.text for request in lab.model.requests)
    branch = summary(lab)["branch"]
    assert lab.git("log", "--format=%s", branch) == "Ended\nBegun\nFirst commit"
    assert lab.git("show", f"{branch}:draft") == "half-done"


def test_a_clone_is_fresh_unless_it_is_resumed_and_outlives_the_users_gc(lab):
    commit(lab, {"doomed": "x"}, "Doomed")
    lab.sh("git commit -qm Mine --allow-empty; echo draft > draft", "--clone").ok()
    (first,) = lab.sessions()
    lab.host(f"""git reset -q --hard @~; git branch -qD sandbox/{first}
                 git reflog expire --expire=now --all; git gc -q --prune=now""").ok()
    assert lab.sh("ls", "--clone").ok() == lab.sh("ls").ok() == "README.md\n"
    resumed = lab.sh("""set -e; cat draft doomed; git status -s; git fsck --no-dangling
                        git add -A; git commit -qm Again""", "--resume-clone", first)
    assert resumed.ok() == "draft\nx?? doomed\n?? draft\n" and "git gc" in resumed.stderr
    assert lab.git("log", "--format=%s", summary(lab)["branch"]) == "Again\nFirst commit"
    assert lab.sh("true", "--resume-clone", "no-such-session").status == 125


def test_a_clone_keeps_its_git_through_a_gc_that_takes_nothing_of_it(lab):
    lab.sh("git commit -qm Mine --allow-empty; echo x > staged; git add staged", "--clone").ok()
    lab.git("gc", "-q", "--prune=now")
    assert lab.sh("git log -1 --format=%s; git status -s", "--resume-clone",
                  lab.sessions()[0]).ok() == "Mine\nA  staged\n"


def test_a_hostile_clone_runs_nothing_on_the_host(lab):
    lab.sh("git commit -qm Honest --allow-empty; echo draft >> README.md" + HOSTILE, "--clone").ok()
    assert lab.git("log", "-1", "--format=%s", summary(lab)["branch"]) == "Honest"
    assert "+draft" in lab.cli("diff").ok() and alerts(lab) == []
    lab.cli("apply", "--yes").ok()
    assert "draft" in text_of(lab.repo / "README.md")
    assert_host_runs_nothing(lab)


def test_no_other_repositorys_objects_can_be_made_to_come_back(lab):
    other = lab.make_repo(lab.home / "other")
    private = commit(lab, {"private": "x"}, cwd=other)
    point = f"echo {private} > .git/refs/heads/main"
    objects, part = other / ".git/objects", private[:2]
    for borrow in [f"mkdir -p .git/objects/info; echo {objects} >> .git/objects/info/alternates",
                   f"rm -rf .git/objects/{part}; ln -s {objects}/{part} .git/objects"]:
        for flags in [["--clone"], []]:
            assert lab.sh(f"{borrow}; {point}; echo ran", *flags).stdout == "ran\n"
            assert lab.host(f"git cat-file -e {private}").status != 0


def test_a_killed_clones_work_comes_back_at_the_next_run(lab):
    session = lab.session("--clone")
    session.sh("git commit -qm Saved --allow-empty; echo draft > draft").ok()
    kill(lab, session)
    (name,) = lab.sessions()
    assert f"sandbox/{name}" in lab.sh("true").stderr
    assert lab.git("log", "-1", "--format=%s", f"sandbox/{name}") == "Saved"
    assert not (lab.repo / "draft").exists() and "+draft" in lab.cli("diff", name).ok()


def test_an_old_clone_goes_only_if_its_history_shows_no_work(lab):
    def clones():
        return {json.loads(path.read_text())["session"]
                for path in lab.state.glob("projects/*/copies/*/record.json")}

    lab.sh("echo work > work", "--clone").ok()
    (first,) = clones()
    next(lab.state.glob(f"projects/*/history/{first}/journal")).chmod(0)
    for _ in range(5):
        lab.sh("true", "--clone").ok()
    assert first in clones() and len(clones()) == 5


def test_a_url_is_cloned_with_the_users_own_access(lab):
    url = lab.forge.create("acme/tool", private=True, source=lab.repo)
    lab.env["GIT_SSL_CAINFO"] = str(lab.ca_file)
    refused = lab.cli("run", url, "--", "true", env={"GIT_TERMINAL_PROMPT": "0"})
    assert refused.status == 125 and "cannot clone" in refused.stderr

    with_token = url.replace("://", f"://user:{lab.forge.read_token}@")
    for message in ["First", "Remote"]:
        script = f"pwd; cat .git/config; git commit -qm {message} --allow-empty"
        output = lab.cli("run", with_token, "--", "bash", "-c", script).ok()
        assert output.startswith("/workspace/tool\n") and url in output
        assert lab.forge.read_token not in output
    (store,) = lab.state.glob("projects/*/repository.git")
    assert lab.git("log", "-1", "--format=%s", summary(lab)["branch"], cwd=store) == "Remote"
