"""Git is whole inside, and refs, HEAD and the index follow both ways."""
import json

import pytest

from lab import bash
from lab.sides import (GIT_STATE, PAYLOAD, alerts, assert_host_runs_nothing, assert_quiet,
                       await_file, await_git_inside, await_git_on_host, await_inside, await_value,
                       commit, held, many_files, private_copy, snapshot, stopped, summary, text_of)
from lab.watcher import Watcher

STEPS = [
    "git switch -qc topic; echo one > one; git add one; git commit -qm One",
    "git tag light; git tag -am Release heavy; git branch gone; git commit -q --amend -m Uno",
    "echo a >> one; git stash -q; echo b >> one; git stash push -qm Second",
    "git branch -qD gone; git tag -d light; git stash drop -q 'stash@{1}'; git pack-refs --all",
    "git switch -q --detach main",
    "git switch -q topic; git branch -m renamed; git mv one two; git rm -q --cached README.md",
    "echo staged > half; git add half; echo unstaged >> half; touch later; git add -N later",
]

# What husky's own `prepare` does.
HUSKY = """git config core.hooksPath .husky/_; mkdir -p .husky/_; echo '*' > .husky/_/.gitignore
printf '#!/bin/sh\\nsh .husky/pre-commit\\n' > .husky/_/pre-commit; chmod +x .husky/_/pre-commit
"""
HOOK = ".husky/pre-commit"


@pytest.mark.parametrize("author", ["sandbox", "user"])
def test_each_step_shows_on_the_other_side(lab, author):
    commit(lab, many_files(20))
    session = lab.session()
    run, follow = ((session.sh, await_git_on_host) if author == "sandbox" else
                   (lab.host, await_git_inside))
    for step in STEPS:
        run(f"set -e; {step}").ok()
        follow(lab, session)
    state = lab.host(GIT_STATE).ok()
    session.finish().ok()
    assert lab.host(GIT_STATE).ok() == state
    assert (summary(lab)["commits"] == 0) == (author == "user")
    assert_quiet(lab)


def test_the_index_inside_has_the_users_cache_tree_while_that_is_true(lab):
    """With a stale one, git would commit a tree that lacks what is staged."""
    commit(lab, {"a/mine": "old", "b/yours": "old"})
    session = lab.session()
    assert session.sh("grep -c TREE .git/index").ok() == "1\n"
    with stopped(session):
        lab.host(f"cd {private_copy(lab)}; echo new > a/mine; git update-index --cacheinfo "
                 "100644,$(git -C ~/project rev-parse HEAD:README.md),a/mine").ok()
        commit(lab, {"b/yours": "new"})
    await_inside(session, "git show :b/yours", "new")
    assert (session.sh("git rev-parse $(git write-tree):a/mine").ok() ==
            session.sh("git rev-parse HEAD:README.md").ok())


def test_the_user_can_switch_back_to_the_branch_that_the_agent_left(lab):
    lab.git("switch", "-qc", "mine")
    lab.sh("git switch -qc agents").ok()
    lab.git("switch", "-")
    assert lab.git("branch", "--show-current") == "mine"


def test_everything_has_arrived_when_run_returns(lab):
    commit(lab, many_files(20))
    state = lab.sh(f"({'; '.join(['set -e', *STEPS])}) >&2 && {{ {GIT_STATE}; }}").ok()
    assert lab.host(GIT_STATE).ok() == state and "Second" in state
    assert lab.git("show", ":half") == "staged" and lab.git("cat-file", "-t", "heavy") == "tag"
    assert lab.git("reflog", "show", "renamed") != ""
    lab.git("fsck", "--no-dangling")
    assert lab.sh(GIT_STATE).ok() == state


def test_remotes_upstreams_submodules_and_worktrees_work_inside(lab):
    library = lab.github.create("acme/library", source=lab.make_repo(lab.home / "library"))
    lab.host(f"""git -c protocol.file.allow=always submodule add -q ~/library libs/one
                 git config -f .gitmodules submodule.libs/one.url {library}; git commit -qam Library
                 git submodule deinit -q libs/one; rm -rf .git/modules""").ok()
    lab.add_remote()
    lab.sh(f"""set -ex; git branch -m main trunk; git remote add library {library}
        git switch -c t origin/main; test $(git rev-parse --abbrev-ref @{{u}}) = origin/main
        git commit -qm Mine --allow-empty; git push -u origin t; git pull
        git submodule update --init; test -e libs/one/README.md
        git worktree add ../x; git -C ../x commit -qm Beside --allow-empty""",
           "--push", "allow").ok()
    assert lab.git("branch", "--format=%(refname:short)").split() == ["t", "trunk", "x"]
    assert lab.git("rev-parse", "--abbrev-ref", "@", "@{u}").split() == ["t", "origin/t"]
    assert lab.git("log", "-1", "--format=%s", "x") == "Beside" and lab.git("remote") == "origin"
    assert not (lab.home / "x").exists() and alerts(lab) == []
    lab.sh("git remote get-url library && git -C ../x status && git -C libs/one log").ok()


def test_the_users_settings_and_hooks_apply_inside(lab):
    lab.git("config", "alias.mine", "!echo mine")
    lab.write(".git/hooks/commit-msg", '#!/bin/sh\necho Checked > "$1"\n', 0o755)
    lab.write(".git/info/exclude", "scratch\n")
    assert lab.sh("git mine; touch scratch; git status -s; git commit -qm x --allow-empty").ok() \
        == "mine\n"
    assert lab.git("log", "-1", "--format=%s") == "Checked"


def test_hooks_installed_inside_work_there_and_stay_there(lab):
    package = {"name": "app", "scripts": {"prepare": "sh husky.sh"}}
    commit(lab, {HOOK: "echo husky ran\n", "husky.sh": HUSKY, "package.json": json.dumps(package),
                 "package-lock.json": '{"name": "app", "lockfileVersion": 3, "packages": {}}'})
    with Watcher(lab.repo) as watcher:
        result = lab.sh(r"""set -e; git lfs install; test -x .git/hooks/pre-push
            printf '#!/bin/sh\necho pre-commit ran\n' > .git/hooks/pre-commit
            chmod +x .git/hooks/pre-commit; git commit -qm One --allow-empty
            npm ci --silent --offline; git commit -qm Two --allow-empty""")
    result.ok()
    assert "pre-commit ran" in result.stderr and "husky ran" in result.stderr
    assert watcher.below(".git/hooks", ".git/config", ".husky/_/pre-commit") == []
    assert lab.git("log", "-1", "--format=%s") == "Two" and alerts(lab) == []
    assert "husky ran" in lab.sh("git commit -qm Three --allow-empty").stderr


def test_lfs_files_cross_with_their_objects(lab):
    lab.host("git lfs install && git lfs track '*.bin'").ok()
    commit(lab, {"old.bin": "old weights\n"})
    assert lab.sh("""set -e; git status -s; rm old.bin; git checkout -q old.bin; cat old.bin
                     echo new weights > new.bin; git add new.bin; git commit -qm New""").ok() == \
        "old weights\n"
    assert "git-lfs" in lab.git("show", "@:new.bin") and lab.git("status", "-s") == ""
    assert lab.host("rm new.bin && git checkout -q new.bin && cat new.bin").ok() == "new weights\n"


def test_commits_in_a_submodule_and_in_a_nested_clone_arrive(lab):
    library = lab.make_repo(lab.home / "library")
    lab.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "libs/one")
    commit(lab, {".gitignore": "nested\n"})
    lab.make_repo(lab.repo / "nested")
    lab.sh("""set -e; for folder in libs/one nested; do
                  echo more >> $folder/README.md; git -C $folder commit -qam Inner
              done; git commit -qam Outer""").ok()
    for folder, subject in [("libs/one", "Inner"), ("nested", "Inner"), (".", "Outer")]:
        assert lab.git("log", "-1", "--format=%s", cwd=lab.repo / folder) == subject
        assert lab.git("status", "-s", cwd=lab.repo / folder) == ""
    assert_quiet(lab)


def test_the_branch_of_claude_codes_own_worktree_can_be_checked_out(lab):
    lab.claude(bash("echo x > feature; git add feature; git commit -qm Feature"),
               words=["--worktree", "feat"]).ok()
    assert alerts(lab) == []
    lab.git("switch", lab.git("branch", "--list", "*feat", "--format=%(refname:short)"))
    assert text_of(lab.repo / "feature") == "x\n"


def test_a_sparse_checkout_inside_deletes_nothing_of_the_users(lab):
    commit(lab, {**many_files(40), "docs/page": "x"})
    before = snapshot(lab.repo)
    lab.sh("git sparse-checkout set docs && test ! -e src").ok()
    assert snapshot(lab.repo) == before and lab.git("status", "-s") == ""
    assert_quiet(lab)


@pytest.mark.parametrize("starter", ["sandbox", "user"])
def test_a_rebase_that_one_side_began_is_finished_by_the_other(lab, starter):
    lab.git("branch", "topic")
    base = commit(lab, {"README.md": "main\n"})
    lab.git("switch", "-q", "topic")
    commit(lab, {"README.md": "topic\n"}, "One")
    commit(lab, {"more": "x"}, "Two")
    begin, finish = (lab.sh, lab.host) if starter == "sandbox" else (lab.host, lab.sh)
    assert begin("git rebase main").status == 1
    assert finish("""git status --porcelain; echo merged > README.md; git add README.md
                     GIT_EDITOR=true git rebase --continue >&2""").ok() == "UU README.md\n"
    assert lab.git("status", "-sb") == "## topic" and lab.git("rev-parse", "@~2") == base
    assert not (lab.repo / ".git/rebase-merge").exists()
    assert lab.sh("git status -sb; ls .git | grep rebase-").stdout == "## topic\n"


def test_a_pending_rebase_runs_nothing_on_the_host(lab):
    commit(lab, {"a": "a"})
    result = lab.sh(f"""export GIT_SEQUENCE_EDITOR="sed -i -e 1ibreak -e '1aexec {PAYLOAD}'"
                        git rebase -qi @~""")
    result.ok()
    assert "claude-sandbox diff" in result.stderr and "claude-sandbox apply" not in result.stderr
    lab.host("git rebase --continue")
    assert not (lab.home / "pwned").exists() and held(lab) != []
    assert "# a rebase or merge under way: never applied" in lab.cli("diff").ok()
    assert "nothing is held that can be applied" in lab.cli("apply", "--yes").stderr
    assert "kept the private copy" in lab.cli("prune", "--max-size", "1k").ok()


def test_a_ref_that_both_moved_arrives_under_sandbox(lab):
    session = lab.session()
    theirs = session.sh("git commit-tree -p @ -m Agent @:").ok().strip()
    with stopped(session):
        mine = commit(lab, {"mine": "x"})
        lab.write(private_copy(lab) / ".git/refs/heads/main", f"{theirs}\n")
    result = session.finish()
    assert lab.git("rev-parse", "main") == mine and lab.git("status", "-s") == ""
    branch = lab.git("branch", "--points-at", theirs, "--format=%(refname:short)")
    assert branch.startswith("sandbox/") and branch in result.stderr
    assert lab.sh("git rev-parse main").ok().strip() == mine


def test_a_lock_of_the_users_is_waited_for(lab):
    session = lab.session()
    locks = [lab.write(path, "") for path in (".git/index.lock", ".git/refs/heads/main.lock")]
    session.sh("echo x > new; git add new; git commit -qm New; echo x > later").ok()
    await_file(lab.repo / "later", "x\n")
    for lock in locks:
        lock.unlink()
    await_git_on_host(lab, session)


def test_the_copy_outlives_the_users_garbage_collection(lab):
    lab.git("switch", "-qc", "doomed")
    commit(lab, {"doomed": "x"}, "Doomed")
    session = lab.session()
    session.sh("git status; git log").ok()
    lab.host("""git switch -q main; git branch -qD doomed; git reflog expire --expire=now --all
                git gc -q --prune=now""").ok()
    await_git_inside(lab, session)
    session.sh("echo x > new; git add new; git commit -qm New").ok()
    await_git_on_host(lab, session)
    session.finish().ok()
    lab.host("git reset -q --hard @~; git reflog expire --expire=now --all;"
             "git gc -q --prune=now").ok()
    lab.sh("git commit -qm Again --allow-empty && git log --all -p && git gc -q").ok()
    assert lab.git("log", "--format=%s") == "Again\nFirst commit"
    lab.git("fsck", "--no-dangling")


def test_the_users_own_changes_to_settings_stand(lab):
    commit(lab, {".envrc": "export A=1\n"})
    session = lab.session()
    lab.write(".vscode/launch.json", '{"configurations": [{"program": "mine"}]}')
    commit(lab, {".mcp.json": '{"mcpServers": {"a": {"command": "mine"}}}'})
    await_git_inside(lab, session)
    lab.host("""set -e; git config core.hooksPath .husky/_; git config core.hooksPath .husky/_
        GIT_SEQUENCE_EDITOR='sed -i 1s/pick/edit/' git rebase -qi --exec 'touch ~/mine' @~
        echo 'export A=2' > .envrc""").ok()
    await_inside(session, "cat .envrc", "export A=2\n")
    before = snapshot(lab.repo), snapshot(lab.repo / ".git/rebase-merge")
    session.finish().ok()
    assert (snapshot(lab.repo), snapshot(lab.repo / ".git/rebase-merge")) == before
    assert lab.git("config", "core.hooksPath") == ".husky/_"
    assert_quiet(lab)
    lab.host("git checkout -q .envrc && git rebase --continue && test -e ~/mine").ok()


def publish_hook(lab):
    first = commit(lab, {HOOK: "#!/bin/sh\ntrue\n"})
    lab.git("config", "core.hooksPath", ".husky")
    lab.add_remote(private=False)
    return first


@pytest.mark.parametrize("puller", ["sandbox", "user"])
def test_a_teammates_change_to_a_hook_leaves_a_clean_tree(lab, puller):
    publish_hook(lab)
    teammate = lab.home / "teammate"
    lab.git("clone", "-q", ".", teammate)
    theirs = commit(lab, {HOOK: "#!/bin/sh\necho lint\n"}, cwd=teammate)
    lab.github.git("acme/project", "fetch", "--quiet",
                   "--upload-pack=git -c 'safe.directory=*' upload-pack", teammate, "main:main")
    session = lab.session()
    if puller == "sandbox":
        session.sh("git pull -q origin main").ok()
        await_value(lambda: lab.git("rev-parse", "@"), theirs)
    else:
        lab.git("pull", "-q", "origin", "main", env={"GIT_SSL_CAINFO": str(lab.ca_file)})
        await_git_inside(lab, session)
    session.finish().ok()
    assert lab.git("rev-parse", "@") == theirs and lab.git("status", "-s") == ""
    assert "lint" in text_of(lab.repo / HOOK)
    assert_quiet(lab)


@pytest.mark.parametrize("laundry", [
    "true",
    "git update-ref refs/remotes/origin/main @; git tag v1; git fetch -q . main:other",
    "git push -q origin @:refs/heads/side; git reset -q --hard @~; git fetch -q origin;"
    "git pull -q origin side",
], ids=["committed", "forged refs", "pushed and pulled"])
def test_the_agents_own_change_to_a_hook_moves_no_branch(lab, laundry):
    first = publish_hook(lab)
    with Watcher(lab.repo) as watcher:
        lab.sh(f"set -e; echo '{PAYLOAD}' >> {HOOK}; git commit -nqam Hook; {laundry}",
               "--push", "allow").ok()
        assert HOOK in held(lab)
        lab.sh("true").ok()
    assert watcher.below(HOOK) == [] and lab.git("rev-parse", "main") == first
    assert lab.git("status", "-s") == ""
    assert "pwned" not in lab.git("log", "-p", "--branches", "--tags")
    lab.host("git stash; git checkout .")
    assert_host_runs_nothing(lab)


@pytest.mark.parametrize("hiding", [
    "git add .envrc; rm .envrc",
    "git add .envrc; git stash -q",
    "git add .envrc; git commit -qm In; git rm -q .envrc; git commit -qm Out",
], ids=["staged", "stashed", "in an earlier commit"])
def test_git_carries_no_held_file_past_the_hold(lab, hiding):
    lab.sh(f"set -e; echo '{PAYLOAD}' > .envrc; {hiding}").ok()
    assert held(lab) != []
    assert ".envrc" not in lab.host("git ls-files; git log --all --reflog -m --name-only").ok()


def test_a_forged_object_does_not_enter_the_users_repository(lab):
    first = lab.git("rev-parse", "@")
    lab.sh("""loose() { echo $1 | sed 's,..,.git/objects/&/,'; }
        blob=$(echo honest | git hash-object -w --stdin)
        tree=$(printf '100644 blob %s\\tfile\\n' $blob | git mktree)
        forged=$(git commit-tree -p @ -m Forged $tree)
        cp -f $(loose $(echo other | git hash-object -w --stdin)) $(loose $blob)
        echo $forged > .git/refs/heads/main""")
    assert lab.git("rev-parse", "main") == first
    lab.git("fsck", "--no-dangling")
