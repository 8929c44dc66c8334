"""`diff`, `apply`, `undo` and `prune`: nothing that either side made is lost."""
import re

import pytest

from lab.sides import (GIT_STATE, QUESTION, await_file, await_hold, await_inside, commit, held,
                       many_files, private_copy, snapshot, stopped, text_of)


def histories(lab):
    return {path.name for path in lab.state.glob("projects/*/history/*") if path.is_dir()}


def changed_lines(diff):
    return sorted(re.findall(r"^[-+](?![-+]).*", diff, re.MULTILINE))


def test_diff_shows_the_agents_changes_and_never_the_users(lab):
    commit(lab, {**many_files(20), "shared": "base\n", "gone": "deleted\n", "mine": "base\n"})
    lab.write("mine", "base\nuncommitted\n")
    session = lab.session()
    session.sh("echo first >> shared; rm gone; echo created > new; echo waiting > .envrc;"
               "echo brief > brief").ok()
    await_file(lab.repo / "shared", "base\nfirst\n")
    await_file(lab.repo / "gone", None)
    await_file(lab.repo / "brief", "brief\n")
    lab.host("echo users | tee -a shared mine > users").ok()
    await_inside(session, "cat shared", "base\nfirst\nusers\n")
    session.sh("rm brief; echo second >> shared").ok()
    await_file(lab.repo / "shared", "base\nfirst\nusers\nsecond\n")
    await_file(lab.repo / "brief", None)
    await_hold(lab, ".envrc")

    expected = ["+created", "+first", "+second", "+waiting", "-deleted"]
    assert changed_lines(lab.cli("diff").ok()) == expected
    session.finish().ok()
    lab.host("echo afterwards | tee -a shared new").ok()
    assert changed_lines(lab.cli("diff").ok()) == expected
    assert changed_lines(lab.cli("diff", "--", "new").ok()) == ["+created"]
    assert "held" in lab.cli("diff", "--", ".envrc").ok().lower()
    stat = lab.cli("diff", "--stat").ok()
    assert "shared" in stat and "mine" not in stat and "created" not in stat


def test_diff_names_commits_and_lets_no_escape_reach_the_terminal(lab):
    lab.sh(r"""printf 'a\033[2Jb\n' > $'name\033[2J'; git add .
               git commit -qm $'Subject\033[2J'""").ok()
    terminal = lab.pty("diff", env={"PAGER": "cat"})
    shown = terminal.wait().ok()
    assert "Subject" in shown and "name" in shown and "\033[2J" not in shown


def test_apply_takes_what_is_named_and_only_with_consent(lab):
    lab.mkdir("app")
    lab.sh("echo one > .envrc; echo two > app/.envrc").ok()
    assert lab.cli("apply").status != 0 and not (lab.repo / ".envrc").exists()
    lab.cli("apply", "--yes", "--", ".envrc", cwd=lab.repo / "app").ok()
    assert [text_of(lab.repo / path) for path in (".envrc", "app/.envrc")] == [None, "two\n"]

    terminal = lab.pty("apply")
    terminal.expect(QUESTION)
    terminal.send("y\n")
    terminal.wait().ok()
    assert text_of(lab.repo / ".envrc") == "one\n"
    lab.cli("undo", "--yes").ok()
    assert not list(lab.repo.rglob(".envrc"))


def test_apply_brings_a_held_commit_while_the_session_runs(lab):
    session = lab.session()
    head = session.sh("echo x > .envrc; git add .; git commit -qm Env; git rev-parse @").ok()
    await_hold(lab, ".envrc")
    for kind in ("ref", "staged"):
        lab.await_event(type="file", action="held", kind=kind)
    lab.cli("apply", "--yes").ok()
    assert lab.git("rev-parse", "@") == head.strip() and lab.git("status", "-s") == ""
    session.sh("git commit -qm Next --allow-empty").ok()
    session.finish().ok()
    assert lab.git("log", "-1", "--format=%s") == "Next" and held(lab) == []


def test_applying_a_conflict_does_not_lose_the_users_version(lab):
    session = lab.session()
    with stopped(session):
        lab.write("README.md", "users\n")
        lab.write(private_copy(lab) / "README.md", "agents\n")
    session.finish().ok()
    lab.cli("apply", "--yes", "--", "README.md").ok()
    assert "agents" in text_of(lab.repo / "README.md")
    lab.cli("undo", "--yes").ok()
    assert text_of(lab.repo / "README.md") == "users\n"


def test_undo_brings_back_all_that_a_reset_and_a_clean_took(lab):
    commit(lab, {**many_files(40), ".gitignore": "runs\n", "model.py": "one\n"})
    commit(lab, {"model.py": "two\n", "train.py": "x\n"})
    lab.host("""echo staged >> model.py; git add model.py; echo unstaged >> model.py
                mkdir runs notes; echo weights > runs/1.ckpt; echo idea > notes/new
                chmod 600 notes/new; ln -s new notes/link""").ok()
    before = snapshot(lab.repo), lab.host(GIT_STATE).ok()
    lab.sh("git reset -q --hard HEAD~; git clean -qfdx").ok()
    assert text_of(lab.repo / "model.py") == "one\n" and (lab.repo / "runs/1.ckpt").exists()
    lab.cli("undo", "--yes").ok()
    assert (snapshot(lab.repo), lab.host(GIT_STATE).ok()) == before
    assert lab.sh(GIT_STATE).ok() == before[1]


def test_undo_takes_back_branches_and_can_itself_be_undone(lab):
    lab.host("git switch -qc old; git commit -qm Old --allow-empty; git switch -q main").ok()
    before = snapshot(lab.repo), lab.host(GIT_STATE).ok()
    lab.sh("""set -e; git branch -qD old; git switch -qc topic; mkdir a; echo x > a/new
              echo more >> README.md; git add .; git commit -qm Work; git tag v1""").ok()
    after, earlier = (snapshot(lab.repo), lab.host(GIT_STATE).ok()), histories(lab)
    collect = "git reflog expire --expire=now --all; git gc -q --prune=now"

    assert lab.cli("undo").status != 0 and snapshot(lab.repo) == after[0]
    lab.host(collect).ok()
    lab.cli("undo", "--yes").ok()
    assert (snapshot(lab.repo), lab.host(GIT_STATE).ok()) == before
    (undoing,) = histories(lab) - earlier
    lab.host(collect).ok()
    lab.cli("undo", undoing, "--yes").ok()
    assert (snapshot(lab.repo), lab.host(GIT_STATE).ok()) == after
    lab.git("fsck", "--no-dangling")


def test_undo_goes_by_path_and_spares_what_the_user_changed_since(lab):
    names = ["a/one", "b/two", "edited"]
    commit(lab, {name: "base\n" for name in names})
    lab.sh(f"echo agents | tee {' '.join(names)}; git commit -qam Agent").ok()
    (session,) = lab.sessions()
    lab.write("edited", "users\n")
    mine = commit(lab, {})

    lab.cli("undo", session, "--yes", "--", "a").ok()
    assert [text_of(lab.repo / name) for name in names] == ["base\n", "agents\n", "users\n"]
    result = lab.cli("undo", session, "--yes")
    assert [text_of(lab.repo / name) for name in names] == ["base\n", "base\n", "users\n"]
    assert lab.git("rev-parse", "main") == mine
    assert "edited" in result.output and "main" in result.output


def test_undo_reaches_a_live_session_and_leaves_other_sessions_work(lab):
    lab.sh("echo x > earlier").ok()
    session = lab.session()
    session.sh("echo agents > README.md").ok()
    await_file(lab.repo / "README.md", "agents\n")
    lab.cli("undo", "--yes").ok()
    await_inside(session, "cat README.md earlier", "# A project\nx\n")


@pytest.mark.parametrize("bound", [["--older-than", "0"], ["--max-size", "1k"]],
                         ids=["age", "size"])
def test_prune_drops_only_what_has_reached_the_user(lab, bound):
    lab.write("large", "x" * (1 << 20))
    lab.sh("echo small > large").ok()
    lab.sh("echo draft > draft", "--clone").ok()
    lab.sh("echo waiting > .envrc").ok()
    arrived, clone, holding = lab.sessions()
    live = lab.session()
    live.sh("echo live > README.md").ok()
    await_file(lab.repo / "README.md", "live\n")

    lab.cli("prune").ok()
    lab.cli("prune", "--dry-run", *bound).ok()
    assert arrived in histories(lab)
    lab.cli("prune", *bound).ok()
    assert arrived not in histories(lab)

    live.sh("echo still >> README.md").ok()
    live.finish().ok()
    lab.cli("apply", clone, "--yes").ok()
    lab.cli("apply", holding if holding in histories(lab) else lab.sessions()[-1], "--yes").ok()
    assert [text_of(lab.repo / name) for name in ("large", "draft", ".envrc", "README.md")] == \
        ["small\n", "draft\n", "waiting\n", "live\nstill\n"]
