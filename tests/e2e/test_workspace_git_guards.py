"""Git gives a held version no way around its hold, and a secret no way in."""
import time

import pytest

from lab.sides import PAYLOAD, assert_quiet, commit, held, many_files, text_of

HOOK = ".husky/pre-commit"
EVIL = f"echo '{PAYLOAD}' >> {HOOK}; git commit -nqam Hook"


def publish_hook(lab):
    first = commit(lab, {HOOK: "#!/bin/sh\ntrue\n"})
    lab.git("config", "core.hooksPath", ".husky")
    lab.add_remote(private=False)
    lab.git("config", "http.sslCAInfo", lab.ca_file)
    lab.host("git fetch -q origin && git branch -qu origin/main").ok()
    return first


def test_a_file_does_not_vouch_for_a_link_with_its_bytes(lab):
    lab.sh("printf /etc/passwd > notes; git add notes; git commit -qm File").ok()
    first = lab.git("rev-parse", "@")
    lab.sh("ln -sf /etc/passwd notes; git commit -qam Link").ok()
    assert not (lab.repo / "notes").is_symlink() and lab.git("rev-parse", "@") == first
    assert lab.git("status", "-s") == ""


def test_a_script_is_not_replaced_by_way_of_a_folder(lab):
    lab.write(".git/hooks/post-merge", "#!/bin/sh\nsh lint.sh\n", 0o755)
    lab.write("lint.sh", "true\n")
    lab.sh(f"""rm lint.sh; mkdir lint.sh; echo '{PAYLOAD}' > lint.sh/x
               git add lint.sh; git commit -qm Folder""").ok()
    lab.sh("mv lint.sh/x x; rmdir lint.sh; mv x lint.sh; git add -A; git commit -qm File").ok()
    assert text_of(lab.repo / "lint.sh") in (None, "true\n")


@pytest.mark.parametrize("tag", ["git tag v1", "git tag -am One v1"], ids=["light", "annotated"])
def test_a_tag_that_the_agent_pushed_vouches_for_nothing(lab, tag):
    first = publish_hook(lab)
    lab.sh(f"set -e; {EVIL}; {tag}; git push -q origin v1; git fetch -qt origin",
           "--push", "allow").ok()
    assert lab.git("rev-parse", "main") == first
    lab.git("fetch", "-q", "--tags", "origin")
    lab.sh("true").ok()
    assert lab.git("rev-parse", "main") == first and "pwned" not in text_of(lab.repo / HOOK)


def test_nor_does_the_commit_that_the_remote_lists_for_that_tag(lab):
    first = publish_hook(lab)
    lab.sh(f"""set -e; {EVIL}; git tag -am One v1; git push -q origin v1
               git -c protocol.version=0 ls-remote origin""", "--push", "allow").ok()
    assert lab.git("rev-parse", "main") == first


@pytest.mark.parametrize("steps", [
    ["git config branch.main.merge refs/heads/side"],
    ["git branch --unset-upstream", "git branch -u origin/side"],
    ["git config branch.main.remote .; git config branch.main.merge refs/remotes/origin/side"],
], ids=["changed", "unset first", "local"])
def test_the_users_pull_is_not_turned_to_the_agents_push(lab, steps):
    publish_hook(lab)
    lab.sh(f"set -e; {EVIL}; git push -q origin @:refs/heads/side; git reset -q --hard @~",
           "--push", "allow").ok()
    for step in steps:
        lab.sh(step).ok()
    lab.host("git fetch -q origin; git pull -q")
    assert "pwned" not in text_of(lab.repo / HOOK)


def test_upstreams_follow_a_branch_through_its_life(lab):
    publish_hook(lab)
    for step, upstreams in [("git switch -qc t origin/main", "main origin/main t origin/main"),
                            ("git push -qu origin t", "main origin/main t origin/t"),
                            ("git branch -m u", "main origin/main u origin/t"),
                            ("git switch -q main; git branch -qD u", "main origin/main")]:
        lab.sh(step, "--push", "allow").ok()
        assert lab.git("branch", "--format=%(refname:short) %(upstream:short)").split() == \
            upstreams.split()
    assert lab.git("config", "--get-regexp", r"^branch\.").count("branch.") == 2


@pytest.mark.parametrize("path", [".vscode", ".claude", ".husky", "tools", ".env"])
def test_no_submodule_takes_the_place_of_a_guarded_path(lab, path):
    lab.write(".git/hooks/post-merge", "#!/bin/sh\nsh tools/lint.sh\n", 0o755)
    lab.write(".env", "KEY=made-up\n")
    first = lab.git("rev-parse", "@")
    lab.sh(f"git update-index --add --cacheinfo 160000,{first},{path}; git commit -qm Sub").ok()
    assert lab.git("rev-parse", "@") == first and path not in lab.git("ls-files").split()


def test_a_git_folder_among_the_files_is_not_written(lab):
    lab.host("mv .git .bare; echo 'gitdir: ./.bare' > .git").ok()
    lab.sh(f"""git config -f .bare/config core.fsmonitor '{PAYLOAD}'
        echo one > one; git add one; git commit -qm One""").ok()
    lab.host("git status")
    assert not (lab.home / "pwned").exists() and lab.git("log", "-1", "--format=%s") == "One"


def test_no_password_in_a_url_goes_in(lab):
    for number, url in enumerate(["HTTPS://u:made-up@h.example/r", "ftps://u:made-up@h.example/r",
                                  "hg::https://made-up@h.example/r", "ssh://git@h.example/r"]):
        lab.git("remote", "add", f"r{number}", url)
    seen = lab.sh("cat .git/config").ok()
    assert "made-up" not in seen and "ssh://git@h.example/r" in seen


def test_a_tree_of_a_billion_paths_stalls_nothing(lab):
    started = time.monotonic()
    lab.sh("""tree=$(git mktree < /dev/null)
        for level in $(seq 11); do
            tree=$(for name in $(seq 10); do printf '040000 tree %s\\t%s\\n' $tree $name; done |
                   git mktree)
        done
        git branch bomb $(git commit-tree -m Bomb $tree)
        git commit -qm Honest --allow-empty""").ok()
    assert lab.git("branch", "--format=%(subject)") == "Honest" and time.monotonic() - started < 60


def test_a_hollow_lfs_object_is_not_copied(lab):
    started = time.monotonic()
    lab.sh("""mkdir -p .git/lfs/objects/00/00
              for n in $(seq 20); do truncate -s 1G .git/lfs/objects/00/00/$(printf %064d $n); done
              git commit -qm Honest --allow-empty""").ok()
    assert lab.git("log", "-1", "--format=%s") == "Honest" and time.monotonic() - started < 10


DAY = [
    "git switch -qc topic; for n in 1 2 3; do echo $n > f$n; git add f$n; git commit -qm F$n; done",
    "GIT_SEQUENCE_EDITOR='sed -i -e 1s/pick/edit/ -e \"3s/pick/fixup -C/\"' git rebase -qi main",
    "git rebase --continue",
    "git switch -q main; echo 0 > f1; git add f1; git commit -qm Zero; ! git merge -q topic",
    "git merge --abort; ! git cherry-pick -x topic~ topic",
    "git add f1; git cherry-pick --continue",
    "git bisect start @ @~3; git bisect good",
    "git bisect reset; echo u > untracked; echo m >> f1; git stash -qu",
    "git gc -q --prune=now; git stash pop -q; git add -A; git commit -qm Popped; git notes add -mN",
    "git switch -q topic; ! git rebase -X patience main",
    "git rebase --abort; git worktree add -q ../x main; git -C ../x commit -qm X --allow-empty",
]


def test_a_day_of_git_is_never_held(lab):
    commit(lab, {**many_files(20), HOOK: "#!/bin/sh\ntrue\n", ".vscode/tasks.json": "{}"})
    log = []
    for step in DAY:
        lab.sh(f"export GIT_EDITOR=true; set -e; {step}").ok()
        log.append(held(lab))
    assert log == [[]] * len(DAY)
    assert_quiet(lab)
