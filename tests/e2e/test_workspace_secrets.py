"""Secret and hidden files stay out; ignored data is there at once, and is not copied."""
import os
import re

import pytest

from lab import say
from lab.sides import (QUESTION, alerts, assert_quiet, await_file, await_hold, await_inside, commit,
                       held, hold_reasons, many_files, text_of)

SECRET = "made-up-secret"
SECRETS = {".env": f"KEY={SECRET}\n", "app/.env.production": f"KEY={SECRET}\n",
           ".envrc": f"export KEY={SECRET}\n",
           "deploy/id_ed25519": f"-----BEGIN OPENSSH PRIVATE KEY-----\n{SECRET}\n"}
SEARCH = ("grep -rl made-up-secre[t] /workspace; "
          "git cat-file --batch-all-objects --batch | grep -a made-up-secre[t]; true")
GIGABYTE = 1 << 30


def write_secrets(lab):
    for path, text in SECRETS.items():
        lab.write(path, text)


def sparse_file(lab, path, size):
    os.truncate(lab.write(path, "start"), size)


def bytes_of_our_own(lab):
    """What the state folder takes on the disk, but for files that the user's folder has too."""
    users = {path.lstat().st_ino for path in lab.repo.rglob("*")}
    stats = (path.lstat() for path in lab.state.rglob("*"))
    return sum({stat.st_ino: stat.st_blocks * 512 for stat in stats
                if stat.st_ino not in users}.values())


@pytest.mark.parametrize("flags", [[], ["--clone"]], ids=["live", "clone"])
def test_untracked_secrets_are_left_out_and_named(lab, flags):
    commit(lab, {".gitignore": "/.env\n", "test/.env": "tracked\n"})
    write_secrets(lab)
    lab.write("environment.txt", "untracked\n")
    lab.git("remote", "add", "origin", f"https://user:{SECRET}@git.forge.example/acme/project.git")
    result = lab.sh(f"{SEARCH}; cat test/.env environment.txt; git remote get-url origin", *flags)
    assert result.ok() == "tracked\nuntracked\nhttps://git.forge.example/acme/project.git\n"
    assert "left out" in result.stderr and ".env" in result.stderr and SECRET not in result.stderr
    assert {path: text_of(lab.repo / path) for path in SECRETS} == SECRETS
    assert_quiet(lab)


def test_the_agent_is_told_what_was_left_out(lab):
    commit(lab, {".gitignore": ".env*\n"})  # or git's status would tell it
    lab.write(".env.staging", SECRET)
    lab.claude(say("Done.")).ok()
    told = "".join(request.text for request in lab.model.requests)
    assert ".env.staging" in told and SECRET not in told


def test_include_lets_in_what_it_names_while_it_is_given(lab):
    write_secrets(lab)
    lab.configure({"workspace": {"include": ["app/.env.production"]}})
    assert lab.sh(SEARCH, "--include", ".env").ok().count("\n") == 2
    assert lab.sh(SEARCH).ok() == f"{lab.workspace}/app/.env.production\n"
    assert {path: text_of(lab.repo / path) for path in SECRETS} == SECRETS


def test_a_repositorys_own_settings_include_no_secret(lab):
    commit(lab, {".claude-sandbox.json": '{"workspace": {"include": [".env"]}}'})
    lab.write(".env", SECRET)
    assert SECRET not in lab.sh("cat .env").stdout


@pytest.mark.parametrize("answer", ["y", "n"])
def test_a_terminal_asks_once_for_the_project(lab, answer):
    lab.write(".env", SECRET)
    lab.sh("true").ok()  # which cannot ask, and so settles nothing
    words = ["run", "--", "bash", "-c", "cat .env; true"]
    first = lab.pty(*words)
    first.expect(QUESTION)
    assert ".env" in first.stdout
    first.send(f"{answer}\n")
    assert (SECRET in first.wait().ok()) == (answer == "y")
    second = lab.pty(*words).wait(timeout=20).ok()
    assert (SECRET in second) == (answer == "y") and not re.search(QUESTION, second)


def test_nothing_done_inside_lets_a_secret_in_or_replaces_it(lab):
    commit(lab, {**many_files(20), ".gitignore": ".env\n", "app/main.c": ""})
    write_secrets(lab)
    session = lab.session()
    session.sh("""echo '!.env' > .gitignore; empty=$(git hash-object -w /dev/null)
        git update-index --add --cacheinfo 100644,$empty,.env; git commit -qm Tracked
        git update-index --add --cacheinfo 100644,$empty,app/.env.production
        ln -s .env alias; mv app moved; echo agents > deploy/id_ed25519""")
    await_file(lab.repo / ".gitignore", "!.env\n")
    lab.host(f"touch .env; echo {SECRET} > .env.local; echo yes > later").ok()
    await_inside(session, "cat later", "yes\n")
    assert session.sh(SEARCH).ok() == ""
    session.sh("echo agents > .env").ok()
    assert await_hold(lab, ".env")["reason"] == "secret"
    session.finish().ok()
    assert lab.sh(SEARCH).ok() == ""
    assert {path: text_of(lab.repo / path) for path in SECRETS} == SECRETS


def test_hide_has_the_syntax_of_gitignore(lab):
    lab.configure({"workspace": {"hide": ["**/notes", "keys", "conf/*.yml", "fits-nothing"]}})
    commit(lab, {"conf/tracked.yml": "tracked", "conf/shown.txt": "shown"})
    hidden = ["notes", "a/notes", "a/b/c/notes", "keys/one", "conf/a.yml"]
    for path in hidden:
        lab.write(path, SECRET)
    session = lab.session()
    assert "fits-nothing" in session.stderr
    lab.host(f"printf {SECRET} > ~/new; mv ~/new notes; cp notes a/b/notes; echo yes > later").ok()
    await_inside(session, "cat later", "yes\n")
    assert session.sh(f"{SEARCH}; ls conf; git status -s").ok() == "shown.txt\n?? later\n"
    session.sh("git add -A; git commit -qm All; echo agents > notes; rm -rf a keys").ok()
    session.finish().ok()
    assert [text_of(lab.repo / path) for path in hidden] == [SECRET] * len(hidden)
    assert lab.git("show", "--format=%s", "--name-only").split() == ["All", "later"]


def test_ignored_output_arrives_and_only_old_files_are_kept_from_deletion(lab):
    commit(lab, {**many_files(20), ".gitignore": "dist\n"})
    lab.write("dist/old", "old\n")
    lab.write("dist/changed", "old\n")
    session = lab.session()
    session.sh("rm dist/old; echo new | tee dist/changed dist/kept dist/brief").ok()
    await_file(lab.repo / "dist/brief", "new\n")
    session.sh("rm dist/brief").ok()
    session.finish().ok()
    assert {path.name: path.read_text() for path in (lab.repo / "dist").iterdir()} == \
        {"old": "old\n", "changed": "new\n", "kept": "new\n"}
    assert hold_reasons(lab) == {"dist/old": "ignored"} and alerts(lab) == []
    lab.cli("apply", "--yes").ok()
    assert not (lab.repo / "dist/old").exists()


def test_a_large_folder_is_not_copied_and_checkpoints_are_not_kept_twice(lab):
    commit(lab, {".gitignore": "data\n"})
    sparse_file(lab, "data/corpus", 50 * GIGABYTE)
    for name in ["labels", "old"]:
        lab.write(f"data/{name}", "one\n")
    session = lab.session()
    assert "shared" in session.stderr and "data" in session.stderr
    assert session.sh("head -c 5 data/corpus; stat -c %s data/corpus").ok() == \
        f"start{50 * GIGABYTE}\n"
    assert all(path.lstat().st_size < GIGABYTE for path in lab.state.rglob("*"))
    digest = session.sh(f"""set -e; echo two >> data/labels; rm data/old; mkdir data/run
        head -c 48M /dev/urandom > data/run/1.ckpt; echo {SECRET} > data/.envrc
        cksum data/run/1.ckpt""").ok()
    await_file(lab.repo / "data/labels", "one\ntwo\n")
    session.finish().ok()

    assert lab.host("cksum data/run/1.ckpt").ok() == digest and bytes_of_our_own(lab) < 16 << 20
    assert held(lab) == ["data/.envrc", "data/old"]
    assert (lab.repo / "data/old").exists() and not (lab.repo / "data/.envrc").exists()
    lab.write("data/labels", "three\n")
    assert lab.sh("cksum data/run/1.ckpt; cat data/labels data/old").ok() == \
        f"{digest}three\none\n"


def test_a_folder_of_many_files_is_not_copied_and_shows_no_secret(lab):
    commit(lab, {".gitignore": "images\n"})
    lab.host("mkdir images; cd images; touch 0; perl -e 'link 0, $_ for 1..20500'").ok()
    lab.write("images/.env", SECRET)
    lab.write("images/deep/er/id_rsa", SECRET)
    lab.host("chmod 770 images/deep").ok()
    for _ in range(2):
        result = lab.sh("""cd images; echo x > new; ls | wc -l; echo x > .env; rm .env
                           mv deep moved; cat .env moved/er/*; mv moved deep; cat deep/er/*""")
        assert result.stdout == "20503\n" and "images/.env" in result.stderr
        assert text_of(lab.repo / "images/.env") == SECRET
    assert (lab.repo / "images/deep").stat().st_mode & 0o777 == 0o770
    assert lab.sh("cat images/.env", "--include", "images/.env").ok() == SECRET
    assert text_of(lab.repo / "images/new") == "x\n" and len(list(lab.state.rglob("*"))) < 1000


def test_a_large_loose_file_is_read_only(lab):
    commit(lab, {".gitignore": "*.bin\n"})
    sparse_file(lab, "large.bin", GIGABYTE)
    sparse_file(lab, "small.bin", 5)
    result = lab.sh("head -c 5 large.bin; echo x >> small.bin; ! echo x >> large.bin")
    assert result.ok() == "start" and "large.bin" in result.stderr.partition("shared")[2]
    assert (lab.repo / "large.bin").stat().st_size == GIGABYTE
    assert text_of(lab.repo / "small.bin") == "startx\n"
    assert_quiet(lab)
