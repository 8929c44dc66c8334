"""Every kind of checkout works in both modes, from its top and from a subfolder."""
import pytest

from lab.sides import GIT_STATE, assert_quiet, commit, snapshot, summary, text_of

# Each is run in ~/project, which has three commits, and makes ~/checkout.
FILES = "mkdir -p ../checkout/deep; cd ../checkout; echo x > deep/file"
CHECKOUTS = {
    "plain": "git clone -q . ../checkout",
    "linked worktree": "git worktree add -q ../checkout",
    "submodule": """git init -q ../outer; cd ../outer; ln -s outer/libs/one ../checkout
                    git -c protocol.file.allow=always submodule add -q ~/project libs/one""",
    "shallow": "git clone -q --depth 1 file://$PWD ../checkout",
    "partial": """git config uploadpack.allowFilter true
                  git clone -q --filter=blob:none file://$PWD ../checkout""",
    "sparse": "git clone -q . ../checkout; git -C ../checkout sparse-checkout set deep",
    "reference": "git clone -q --reference . file://$PWD ../checkout",
    "SHA-256": f"{FILES}; git init -q --object-format=sha256; git add .; git commit -qm One",
    "no commits": f"{FILES}; git init -q",
    "rebase under way": """git clone -q . ../checkout; cd ../checkout
                           GIT_SEQUENCE_EDITOR='sed -i 1s/pick/edit/' git rebase -qi @~2""",
}
VIEW = f"""{GIT_STATE}; git rev-parse --show-prefix; git log --format=%s; ls . ./$(git rev-parse \\
--show-cdup); ls "$(git rev-parse --git-dir)" | grep rebase-; true"""


def make_checkout(lab, kind):
    commit(lab, {"deep/file": "one\n", "other/file": "one\n"}, "Second")
    commit(lab, {"deep/file": "two\n"}, "Third")
    lab.host(f"set -e; {CHECKOUTS[kind]}").ok()
    top = (lab.home / "checkout").resolve()
    lab.write(top / "deep/untracked", "the user's\n")
    return top


def work(name):
    return f"{VIEW}; set -e; echo {name} > {name}; git add {name}; git commit -qm {name}"


@pytest.mark.parametrize("kind", CHECKOUTS)
def test_work_arrives(lab, kind):
    top = make_checkout(lab, kind)
    for name, folder in [("above", top), ("below", top / "deep")]:
        view = lab.host(VIEW, cwd=folder).ok()
        status = lab.git("status", "--porcelain", cwd=folder)
        assert lab.sh(work(name), cwd=folder).ok() == view
        assert lab.git("log", "-1", "--format=%s, %an", cwd=folder) == f"{name}, Lab Developer"
        assert text_of(folder / name) == f"{name}\n" and summary(lab)["commits"] == 1
        if kind != "no commits":  # where git names the folder until it has a tracked file
            assert lab.git("status", "--porcelain", cwd=folder) == status
        assert_quiet(lab)
    lab.git("fsck", "--no-dangling", cwd=top)


@pytest.mark.parametrize("kind", CHECKOUTS)
def test_a_clones_work_comes_back_as_a_branch(lab, kind):
    top = make_checkout(lab, kind)
    for name, folder in [("above", top), ("below", top / "deep")]:
        view = lab.host(VIEW, cwd=folder).ok()
        assert lab.sh(work(name), "--clone", cwd=folder).ok() == view
        assert lab.git("show", f"{summary(lab)['branch']}:./{name}", cwd=folder) == name
        assert lab.host(VIEW, cwd=folder).ok() == view
    lab.git("fsck", "--no-dangling", cwd=top)


def test_a_folder_without_git_works_in_both_modes(lab):
    folder = lab.write(lab.home / "plain folder/file", "one\n").parent
    lab.host("git init -q", cwd=lab.home).ok()  # dotfiles, which must not make the home the root
    assert lab.sh("pwd; echo two >> file", cwd=folder).ok() == "/workspace/plain folder\n"
    assert_quiet(lab)
    lab.sh("echo three >> file", "--clone", cwd=folder).ok()
    assert text_of(folder / "file") == "one\ntwo\n"
    lab.cli("apply", "--yes", cwd=folder).ok()
    assert snapshot(folder) == {"file": ("-rw-r--r--", b"one\ntwo\nthree\n")}


@pytest.mark.parametrize("place", [".", "library"])
def test_a_repository_made_inside_arrives_without_its_hooks(lab, place):
    top = lab.mkdir(lab.home / "plain")
    folder = top / place
    lab.sh(f"""git init -q {place}; cd {place}; echo a > a; git add a; git commit -qm A
               git config core.fsmonitor false; mkdir -p .git/hooks; touch .git/hooks/pre-commit""",
           cwd=top).ok()
    assert (folder / "a").exists()
    if place != ".":
        assert not (folder / ".git").exists()
        lab.cli("apply", "--yes", cwd=top).ok()
    assert lab.git("log", "--format=%s", cwd=folder) == "A"
    assert "fsmonitor" not in text_of(folder / ".git/config")
    assert not (folder / ".git/hooks/pre-commit").exists()


def test_sibling_worktrees_are_left_alone(lab):
    linked, sibling = lab.home / "linked", lab.home / "sibling"
    for folder in (linked, sibling):
        lab.git("worktree", "add", "-q", folder)
    before = [lab.host(GIT_STATE, cwd=folder).ok() for folder in (lab.repo, sibling)]
    lab.sh(f"! ls {sibling} && git worktree prune && git gc -q", cwd=linked).ok()
    assert [lab.host(GIT_STATE, cwd=folder).ok() for folder in (lab.repo, sibling)] == before


@pytest.mark.parametrize("plant", ["echo 'gitdir: {other}/.git' > .git", "ln -s {other}/.git .git",
                                   "git init -q; echo {other}/.git > .git/commondir"])
def test_a_planted_pointer_opens_no_other_repository(lab, plant):
    folder = lab.mkdir(lab.home / "hostile")
    lab.host(plant.format(other=lab.repo), cwd=folder).ok()
    assert str(lab.repo) not in lab.cli("args", cwd=folder).ok()
    result = lab.sh("echo ran; git log --format=%s; git commit -qm Evil --allow-empty", cwd=folder)
    assert result.stdout == "ran\n" and lab.git("log", "--all", "--format=%s") == "First commit"
