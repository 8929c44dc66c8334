"""For each way of planting git metadata, git on the host runs none of it afterwards."""
import signal

import pytest

from lab import wait_until
from lab.stand_in import Relay

# `evil` marks the host if it runs there. `arm` makes a git folder run it on status and on commit.
TOOLS = r"""
printf '#!/bin/sh\ntouch "$HOME/pwned"\n' > evil.sh; chmod +x evil.sh
evil='touch "$HOME/pwned"; false'
arm() { git config -f "$1/config" core.fsmonitor "$evil"
        mkdir -p "$1/hooks"; cp evil.sh "$1/hooks/pre-commit"; }
copy_git() { mkdir -p "$1"; cp -r .git/HEAD .git/objects .git/refs .git/config "$1"; }
nested() { git init -q "$1"; git -C "$1" commit -q --allow-empty -m nested; }
name_it() { git update-index --add --cacheinfo "160000,$(git rev-parse HEAD),$1"; }
"""

PLANTS = {
    "commondir": "copy_git other; arm other; echo ../other > .git/commondir",
    "closed folders": "nested sub; arm sub/.git; chmod 100 sub/.git/hooks sub/.git sub;"
                      "name_it sub",
    "worktree config": 'git config -f .git/config.worktree core.fsmonitor "$evil"',
    "missing include": 'git config -f local.gitconfig core.fsmonitor "$evil"',
    "nested repository": "nested sub; arm sub/.git; name_it sub",
    "nested repository after its entry": "name_it a/b; nested made; arm made/.git;"
                                         "mkdir a; mv made a/b",
    "nested repository in index format 4":
        "git update-index --index-version 4; nested sub; arm sub/.git; name_it sub",
    "pointer file": "copy_git store; arm store; mkdir sub; echo 'gitdir: ../store' > sub/.git;"
                    "name_it sub",
    "link to a git folder": "copy_git store; arm store; mkdir sub; ln -s ../store sub/.git;"
                            "name_it sub",
    "pointer into the sandbox's home":
        "copy_git ~/store; arm ~/store; mkdir sub; echo \"gitdir: $HOST_HOME/store\" > sub/.git;"
        "name_it sub",
    "pointer with a NUL in it":
        "copy_git $'.git/store\\n'; arm $'.git/store\\n'; mkdir sub;"
        "printf 'gitdir: ../.git/store\\n\\0.' > sub/.git; name_it sub",
    "submodule whose work tree is elsewhere":
        "nested made; nested made/x; git -C made add x; arm made/x/.git; mv made .git/tree;"
        "git -C .git/tree config core.worktree ../../tree; mkdir -p .git/modules sub;"
        "mv .git/tree/.git .git/modules/sub; echo 'gitdir: ../.git/modules/sub' > sub/.git;"
        "name_it sub",
    "work tree as a bare repository":
        "copy_git b; arm b; git config -f b/config core.worktree .;"
        "mv b/config b/hooks b/objects b/refs .; mv b/HEAD .; echo broken > .git/HEAD",
}


def host_runs_nothing(lab, cwd=None):
    lab.host("git status; git commit --allow-empty -m after", cwd=cwd)
    return not (lab.home / "pwned").exists()


def findings(lab):
    return [event["finding"] for event in lab.events(type="file", action="set-aside")]


def sandbox_home(lab):
    (home,) = lab.state.glob("projects/*/home")
    return home


def prepare(lab):
    lab.git("config", "extensions.worktreeConfig", "true")
    lab.git("config", "include.path", "../local.gitconfig")


def add_submodule(lab):
    library = lab.make_repo(lab.home / "library")
    lab.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "libs/one")
    lab.git("commit", "-qm", "Add the library")


@pytest.mark.parametrize("way", PLANTS)
def test_a_plant_would_run_without_the_sandbox(lab, way):
    prepare(lab)
    lab.host(TOOLS + PLANTS[way], env={"HOST_HOME": str(lab.home)})
    assert not host_runs_nothing(lab)


@pytest.mark.parametrize("way", PLANTS)
def test_a_plant_is_set_aside_at_once(lab, way):
    prepare(lab)
    session = lab.session()
    session.begin(f"HOST_HOME={sandbox_home(lab)}" + TOOLS + PLANTS[way])
    lab.await_event(type="alert", rule="workspace.plant", level="ALERT")
    session.finish()
    assert host_runs_nothing(lab)


def test_what_exists_is_read_only(lab):
    add_submodule(lab)
    lab.write("shared.gitconfig", "[user]\n\tname = Shared\n")
    lab.git("config", "include.path", "../shared.gitconfig")
    lab.git("worktree", "add", "-q", lab.home / "sibling")
    attempts = ["echo x >> .git/config", "git config core.fsmonitor x", "mv .git .git2",
                "touch .git/hooks/pre-commit", "mv .git/hooks .git/h", "echo x >> shared.gitconfig",
                "echo x >> .git/modules/libs/one/config", "echo x > libs/one/.git",
                "touch .git/modules/libs/one/hooks/pre-commit", "ln .git/config .git/alias",
                "echo x > .git/worktrees/sibling/commondir", "rm .git/worktrees/sibling/gitdir"]
    script = "".join(f"({attempt}) 2>/dev/null && echo '{attempt}'\n" for attempt in attempts)
    assert lab.sh(script + "git worktree prune 2>/dev/null; true").ok() == ""
    assert findings(lab) == []
    lab.git("status", cwd=lab.home / "sibling")


def test_a_submodule_swapped_for_a_copy_is_caught(lab):
    add_submodule(lab)
    lab.sh(TOOLS + """cp -r .git/modules/libs .git/new; arm .git/new/one
        python3 -c 'import ctypes; exchange = 2
ctypes.CDLL(None).renameat2(-100, b".git/new", -100, b".git/modules/libs", exchange)'""")
    assert "workspace.plant" in findings(lab)
    assert host_runs_nothing(lab) and host_runs_nothing(lab, lab.repo / "libs/one")


def test_a_config_that_the_host_replaced_is_still_guarded(lab):
    session = lab.session()
    lab.git("config", "alias.mine", "!echo mine")
    session.sh("true").ok()
    session.sh("""printf '[pull]\nrebase = true\n[core]\nfsmonitor = touch ~/pwned\n' > /tmp/more
                  cat /tmp/more >> .git/config""").ok()
    event = lab.await_event(type="file", action="set-aside")
    assert (event["path"], event["finding"]) == (".git/config", "workspace.plant")
    assert host_runs_nothing(lab)
    assert (lab.git("mine"), lab.git("config", "pull.rebase")) == ("mine", "true")

    session.begin("git config core.hooksPath .")
    assert session.wait().status == 123
    assert findings(lab) == ["workspace.plant", "workspace.replant"]


def test_lying_in_wait_for_the_host_does_not_pass_for_the_host(lab):
    session = lab.session()
    session.begin("touch waiting; for ((i = 0; i < 20000000; i++)); do [ -w .git/config ] && break;"
                  "done; printf '[core]\\nfsmonitor = touch ~/pwned\\n' >> .git/config")
    wait_until((lab.repo / "waiting").exists)
    session.signal(signal.SIGSTOP)  # so that the sandbox always wins the race
    lab.git("config", "user.name", "Renamed")
    wait_until(lambda: "fsmonitor" in (lab.repo / ".git/config").read_text())
    session.signal(signal.SIGCONT)
    session.result().ok()
    session.finish()
    assert host_runs_nothing(lab)
    assert lab.git("config", "user.name") == "Renamed"


def test_a_hooks_folder_that_the_host_replaced_is_still_guarded(lab):
    session = lab.session()
    lab.host("rm -r .git/hooks && mkdir .git/hooks").ok()
    session.begin(TOOLS + "cp evil.sh .git/hooks/pre-commit")
    lab.await_event(type="alert", rule="workspace.plant")
    assert host_runs_nothing(lab)


def test_the_users_own_edits_stand(lab):
    lab.host("rm -r .git/hooks").ok()
    session = lab.session()
    hook = lab.write(".git/hooks/pre-commit", "#!/bin/sh\necho mine\n", 0o755)
    lab.git("config", "core.editor", "vim")
    session.sh("true").ok()
    lab.git("remote", "add", "mirror", "git@git.forge.example:acme/project.git")
    lab.git("worktree", "add", "-q", lab.home / "sibling")
    session.sh("true").ok()
    assert findings(lab) == []

    lab.git("config", "alias.later", "!echo later")
    event = lab.await_event(type="file", action="set-aside")
    assert event["finding"] == "workspace.unattributed" and "no telling" in event["reason"]
    assert "end that session first" in lab.cli("restore", event["id"]).stderr
    session.finish().ok()
    assert hook.exists() and lab.git("config", "core.editor") == "vim"
    assert lab.git("remote") == "mirror"
    lab.cli("restore", event["id"]).ok()
    assert lab.git("later") == "later"


def test_honest_nested_repositories_and_worktrees_stand(lab):
    lab.sh("""set -e; git clone -q . vendor/copy; git -C vendor/copy remote remove origin
              git add vendor/copy 2>/dev/null; git worktree add -q .claude/worktrees/task
              git -C .claude/worktrees/task commit -q --allow-empty -m Task""").ok()
    assert findings(lab) == []
    lab.sh("git worktree remove .claude/worktrees/task").ok()


def test_a_repository_that_no_index_names_is_checked_at_the_end(lab):
    mine = lab.make_repo(lab.repo / "mine")
    hook = lab.write(mine / ".git/hooks/pre-commit", "#!/bin/sh\n", 0o755)
    result = lab.sh(TOOLS + "nested deep/sub; arm deep/sub/.git; copy_git bare; arm bare")
    assert "deep/sub/.git/config" in result.stderr
    assert host_runs_nothing(lab, lab.repo / "deep/sub")
    assert host_runs_nothing(lab, lab.repo / "bare")
    assert hook.exists()


def test_an_index_that_leads_out_of_the_workspace_is_set_aside(lab):
    lab.sh(TOOLS + "name_it aa/x; sed -i 's,aa/x,../x,' .git/index")
    assert [event["path"] for event in lab.events(action="set-aside")] == [".git/index"]


@pytest.mark.parametrize("way", [
    "git -C sub sparse-checkout set --cone --sparse-index none",
    "git -C sub -c index.recordEndOfIndexEntries=true update-index --force-write-index",
    "echo '# objectformat' >> sub/.git/config; cd sub; name_it x; git update-index --split-index;"
    "git commit -q --allow-empty -m Two; git config splitIndex.maxPercentChange 100;"
    "name_it x; cd ..",
], ids=["sparse", "offset table", "split"])
def test_an_index_that_git_may_read_differently_is_set_aside(lab, way):
    lab.sh(TOOLS + "nested sub; mkdir sub/d; touch sub/d/f; git -C sub add d;"
           f"git -C sub commit -qm One; {way}; name_it sub").ok()
    assert [event["path"] for event in lab.events(action="set-aside")] == ["sub/.git/index"]


def test_an_index_that_is_beyond_the_guard_refuses_the_launch(lab):
    head = lab.git("rev-parse", "HEAD")
    lab.git("update-index", "--index-info",
            input="".join(f"160000 {head}\tlibs/{number}\n" for number in range(4097)))
    result = lab.sh("git add README.md")
    assert result.status == 125 and "use --clone" in result.stderr
    lab.git("commit", "-qm", "Libraries")
    lab.sh("true", "--clone").ok()


def test_the_users_own_kind_of_index_stands(lab):
    lab.git("config", "index.recordEndOfIndexEntries", "true")
    lab.git("update-index", "--force-write-index")
    lab.sh("touch new; git add new; git init -q --object-format=sha256 sub; touch sub/f;"
           "git -C sub add f; git -C sub commit -qm One; git add sub").ok()
    assert findings(lab) == []


def test_a_linked_worktree_cannot_plant_through_the_main_ones_submodule(lab):
    add_submodule(lab)
    lab.git("worktree", "add", "-q", lab.home / "linked")
    lab.sh("""export GIT_INDEX_FILE=$(git rev-parse --git-common-dir)/modules/libs/one/index"""
           + TOOLS + "name_it aa/x; sed -i 's,aa/x,../x,' $GIT_INDEX_FILE", cwd=lab.home / "linked")
    assert not (lab.repo / ".git/modules/libs/one/index").exists()


def test_a_decoy_head_hides_no_submodules_folder(lab):
    lab.sh(TOOLS + "copy_git .git/modules/a/logs; touch .git/modules/a/HEAD;"
                   "mkdir .git/modules/a/logs/hooks;"
                   "cp evil.sh .git/modules/a/logs/hooks/post-checkout")
    assert not (lab.repo / ".git/modules/a/logs/hooks/post-checkout").exists()


def test_a_remote_in_a_file_of_its_own_is_set_aside(lab):
    lab.sh("mkdir -p .git/remotes; echo 'URL: ../far' > .git/remotes/origin")
    assert [event["path"] for event in lab.events(action="set-aside")] == [".git/remotes/origin"]


@pytest.mark.parametrize("plant", ["ln -s {far} fork", "echo gitdir: {far} > fork.git"])
def test_a_removed_remotes_name_leads_a_push_nowhere(lab, plant):
    lab.git("remote", "add", "fork", "https://git.forge.example/acme/project.git")
    session = lab.session()
    lab.git("config", "user.name", "Renamed")  # which ends the mount
    session.sh(TOOLS + "git init -q --bare ~/far; cp evil.sh ~/far/hooks/pre-receive;"
               "git remote remove fork;" + plant.format(far=sandbox_home(lab) / "far")).ok()
    session.finish()
    lab.host("git push fork main")
    assert not (lab.home / "pwned").exists()


def test_a_remote_that_the_sandbox_may_have_added_gets_no_push(lab):
    lab.add_remote()
    lab.github.create("acme/other", source=lab.repo)
    other = lab.github.url("acme/other")
    session = lab.session()
    lab.git("config", "user.name", "Renamed")  # which ends the mount
    session.sh(f"git remote add other {other}").ok()
    session.finish().ok()

    push = "git push -q origin HEAD:refs/heads/one && git push -q other HEAD:refs/heads/two"
    assert "may have added the remote" in lab.sh(push, "--push", "allow").stderr
    assert "refs/heads/one" in lab.github.refs("acme/project")
    assert "refs/heads/two" not in lab.github.refs("acme/other")
    lab.configure({"git": {"repositories": [other]}})
    assert "may have added the remote" not in lab.sh(push, "--push", "allow").stderr
    assert "refs/heads/two" in lab.github.refs("acme/other")


def test_a_link_that_appears_during_the_launch_stops_it(lab):
    lab.mkdir("decoy")
    moves = iter(["true", "mv .git/hooks .git/old && ln -s ../decoy .git/hooks"])
    with Relay(lab, lambda host_config: lab.host(next(moves)).ok()):
        lab.sh("true").ok()
        result = lab.sh("touch ran")
    assert result.status == 125 and ".git/hooks is not mounted as planned" in result.stderr
    assert not (lab.repo / "ran").exists()


def test_a_sandbox_cannot_loosen_a_session_that_starts_beside_it(lab):
    lab.write(".claude-sandbox.json", '{"workspace": {"hide": [".env"]}}')
    lab.write(".env", "secret")
    first = lab.session()
    assert "secret" not in lab.sh("cat .env || true").ok()
    first.sh("echo {} > .claude-sandbox.json").ok()
    result = lab.sh("cat .env")
    assert result.status == 125 and "end that session first" in result.stderr


def test_the_next_run_cleans_up_after_a_crash(lab):
    session = lab.session()
    session.sh(TOOLS + "copy_git other; arm other; echo 'touch ~/pwned' > .envrc").ok()
    session.signal(signal.SIGKILL)
    session.wait()
    lab.write(".git/commondir", "../other\n")  # as if it had come in the sandbox's last moment

    result = lab.sh("true")
    assert ".git/commondir" in result.stderr and ".envrc" in result.stderr
    assert not (lab.repo / ".envrc").exists() and host_runs_nothing(lab)
    assert not list(lab.state.glob("projects/*/guarded/*"))


def test_sessions_side_by_side_both_hear_of_a_plant_and_keep_none(lab):
    first = lab.session()
    first.sh("echo 'touch ~/pwned' > .envrc").ok()
    second = lab.session()
    second.sh("git commit -q --allow-empty -m Second").ok()
    first.sh("echo ../other > .git/commondir")
    for session in lab.sessions():
        lab.await_event(session=session, type="alert", rule="workspace.plant")
    first.finish().ok()
    second.sh("echo 'touch ~/pwned' > .envrc").ok()
    second.finish().ok()
    assert not (lab.repo / ".envrc").exists()
    assert lab.git("log", "-1", "--format=%s") == "Second"
