"""Installed either way, with the checkout gone, the program does its job for an ordinary user."""
import os
import re
import shutil
from pathlib import Path

import pytest

from lab import bash
from lab.bench import CHECKOUT

BUILD = Path(os.environ.get("CLAUDE_SANDBOX_BINARY", CHECKOUT / "build/claude-sandbox")).parent
BUILD_SECONDS = 600
FILES = {"bin/claude-sandbox", "share/bash-completion/completions/claude-sandbox",
         "share/claude-sandbox/config.schema.json", "share/doc/claude-sandbox/LICENSE",
         "share/doc/claude-sandbox/docs/commands.md"}


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def clone_checkout(lab):
    """Commits what git does not ignore, and clones that from a URL."""
    source, clone = lab.folder / "source", lab.folder / "a clone"
    shutil.copytree(CHECKOUT, source, symlinks=True,
                    ignore=lambda folder, names: [name for name in names if Path(folder) == CHECKOUT
                                                  and name.startswith((".git", "build"))
                                                  and name != ".gitignore"])
    lab.execute(["chown", "-R", f"{lab.uid}:{lab.gid}", source], root=True).ok()
    lab.host("git init -q && git add . && git commit -qm Snapshot", cwd=source).ok()
    lab.git("clone", "--quiet", f"file://{source}", clone)
    shutil.rmtree(source)

    # Objects of the same sources save a minute. The clone still links them and embeds its own
    # assets, and a source or a header that it lacks still fails the build.
    for part in "src", "static", "generated":
        shutil.copytree(BUILD / part, clone / "build" / part, copy_function=shutil.copyfile,
                        ignore=shutil.ignore_patterns("assets.o"))
    os.utime(clone / "build/generated/commands.inc", (0, 0))
    lab.execute(["chown", "-R", f"{lab.uid}:{lab.gid}", clone], root=True).ok()
    return clone


@pytest.fixture(scope="module")
def made(module_lab):
    """Runs every target in a clone, as an ordinary user, and then removes the clone."""
    lab = module_lab
    clone = clone_checkout(lab)
    sanitized = ["SANITIZE=1"] if "libasan" in lab.execute(["ldd", lab.binary]).ok() else []

    def make(*words):
        return lab.execute(["make", "--silent", "BUILD=build", *sanitized, *words], cwd=clone,
                           timeout=BUILD_SECONDS).ok()

    make("install", "PREFIX=~/my programs")
    make("install", f"DESTDIR={lab.folder}/staged", "PREFIX=/opt/tools")
    lab.write(lab.folder / "removed/usr/local/bin/other", "")
    make("install", f"DESTDIR={lab.folder}/removed")
    make("uninstall", f"DESTDIR={lab.folder}/removed")
    shutil.move(clone / make("deb").splitlines()[-1], lab.folder / "package.deb")
    assert lab.git("status", "--porcelain", cwd=clone) == ""
    shutil.rmtree(clone)
    return lab


def assert_does_its_job(lab, binary):
    lab.model.script(bash("curl -s https://stranger.example; git commit --allow-empty -m Hello"))
    repo = lab.make_repo(lab.home / f"for-{binary.parents[1].name}")
    lab.execute([binary, "run", repo, "--", "-p", "Commit."]).ok()
    assert lab.git("log", "-1", "--format=%s", cwd=repo) == "Hello"
    assert "git commit" in lab.execute([binary, "logs"], cwd=repo).ok()
    lab.stranger.assert_untouched()


def test_installed_from_a_clone(made):
    assert_does_its_job(made, made.home / "my programs/bin/claude-sandbox")


def test_destdir_stages_what_the_prefix_gets(made):
    staged = files_under(made.folder / "staged")
    assert staged == {f"opt/tools/{path}" for path in files_under(made.home / "my programs")}
    assert files_under(made.folder / "staged/opt/tools") >= FILES | {
        "share/man/man1/claude-sandbox.1", "share/man/man5/claude-sandbox-config.5",
        "share/zsh/site-functions/_claude-sandbox"}


def test_uninstall_removes_only_ours(made):
    assert files_under(made.folder / "removed") == {"usr/local/bin/other"}


def test_installed_from_the_package(made):
    root = made.folder / "unpacked"
    made.execute(["dpkg-deb", "--extract", made.folder / "package.deb", root], root=True).ok()
    assert files_under(root / "usr") >= FILES | {
        "share/man/man1/claude-sandbox.1.gz", "share/zsh/vendor-completions/_claude-sandbox"}
    assert all(path.stat().st_uid == 0 and path.stat().st_mode & 0o026 == 0o004
               for path in root.rglob("*"))
    assert_does_its_job(made, root / "usr/bin/claude-sandbox")


def test_the_package_depends_on_what_it_links(made):
    def field(name):
        return made.execute(["dpkg-deb", "--field", made.folder / "package.deb", name]).ok().strip()

    assert made.cli("--version").ok() == f"claude-sandbox {field('Version')}\n"
    depends = field("Depends")
    made.execute(["dpkg-checkbuilddeps", "-I", "-d", depends, "/dev/null"]).ok()
    named = {entry.split()[0] for entry in depends.split(",")}
    needed = re.findall(r"NEEDED +(\S+)", made.execute(["objdump", "-p", made.binary]).ok())
    assert "git" in named and needed
    for library in needed:
        owners = made.execute(["dpkg-query", "--search", f"*/{library}"]).ok()
        assert named & set(re.findall(r"^[^:]+", owners, re.M)), library
