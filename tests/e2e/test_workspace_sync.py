"""Files cross both ways as they change, so that it feels like working in one folder."""
import json
import os

import pytest

from lab import wait_until
from lab.sides import (alerts, assert_quiet, await_file, await_git_inside, await_git_on_host,
                       await_hold, await_inside, await_value, commit, held, many_files,
                       private_copy, snapshot, stopped, summary, text_of)

# As a dev server does: it reads the file only when the kernel tells of a change.
RELOADER = """python3 - <<'END'
import ctypes, os, select
libc, modify_move_create = ctypes.CDLL(None), 0x182
events = libc.inotify_init()
libc.inotify_add_watch(events, b"src", modify_move_create)
open("watching", "w").write("yes")
while select.select([events], [], [], 20)[0]:
    if b"app.js\\0" in os.read(events, 65536) and open("src/app.js").read() == "new":
        print("reloaded")
        break
END"""

CHANGES = r"""set -e
echo more >> edited; rm deleted; chmod 755 tool; chmod 600 private; chmod 700 closed
mv renamed moved; mv folder/inner folder/outer; mv one swap; mv two one; mv swap two
ln -s edited link; ln -sfn tool relinked; ln -s ../edited closed/up; ln -s missing dangling
rm was-file; mkdir -p was-file/below empty; echo x > was-file/below/file
rm -r was-folder; echo x > was-folder; : > truncated
echo x > $'odd \n\xff name'; echo x > ./-rf; head -c 3M /dev/urandom > binary
echo x > dated; touch -d '2001-02-03 04:05:06.789' dated touched
printf AAAA > same-size.new; touch -r same-size same-size.new; cat same-size.new > same-size
touch -r same-size.new same-size; rm same-size.new"""
CHANGED = ["edited", "deleted", "tool", "private", "closed/file", "renamed", "folder/inner/file",
           "one", "two", "was-file", "was-folder/file", "truncated", "touched"]
TIMES = "stat -c '%n %.9Y' dated touched moved edited"


def test_a_watcher_inside_sees_the_users_edit(lab):
    commit(lab, {"src/app.js": "old"})
    session = lab.session()
    session.begin(RELOADER)
    await_file(lab.repo / "watching", "yes")
    lab.host("printf new > src/saving && mv src/saving src/app.js").ok()
    assert session.result().ok() == "reloaded\n"


@pytest.mark.parametrize("author", ["sandbox", "user", "user, between sessions"])
def test_every_kind_of_change_crosses(lab, author):
    lab.host("ln -s edited relinked").ok()
    commit(lab, {**many_files(40), **{name: f"{name}\n" for name in CHANGED}, "same-size": "aaaa"})
    session = lab.session()
    if author == "user, between sessions":
        session.finish().ok()
        lab.host(CHANGES).ok()
        session = lab.session()
    else:
        (session.sh if author == "sandbox" else lab.host)(CHANGES).ok()
    source, target = private_copy(lab), lab.repo
    if author != "sandbox":
        source, target = target, source

    await_file(target / "same-size", "AAAA")
    await_value(lambda: session.sh(TIMES).stdout == lab.host(TIMES).stdout, True)
    assert session.sh("cat one moved folder/outer/file").ok() == \
        "two\nrenamed\nfolder/inner/file\n"
    wait_until(lambda: (target / "binary").exists())  # a large file crosses once it is still
    session.finish().ok()
    assert snapshot(target) == snapshot(source)
    assert (target / "dated").stat().st_mtime_ns == 981173106_789000000
    assert (target / "tool").stat().st_mode & 0o777 == 0o755 and not (target / "deleted").exists()
    assert (summary(lab)["changed"] == 0) == (author != "sandbox")
    assert_quiet(lab)


def test_make_rebuilds_nothing_on_either_side(lab):
    commit(lab, {"Makefile": "dist/b: dist/a\n\tcp $< $@\ndist/a: a\n\tmkdir -p dist; cp $< $@\n",
                 "a": "one\n", ".gitignore": "dist\n"})
    untouched = (lab.repo / "Makefile").stat()
    lab.host("make -s").ok()
    lab.sh("make -q && echo two > a && ! make -q && make -s").ok()
    lab.host("make -q").ok()
    assert text_of(lab.repo / "dist/b") == "two\n"
    lab.sh("make -q").ok()
    now = (lab.repo / "Makefile").stat()
    assert (now.st_ino, now.st_ctime_ns) == (untouched.st_ino, untouched.st_ctime_ns)


def test_a_file_that_stays_open_crosses_as_it_grows(lab):
    session = lab.session()
    session.begin("exec 3> log; echo one >&3; until [ -e go ]; do sleep 0.02; done; echo two >&3")
    await_file(lab.repo / "log", "one\n")
    lab.write("go", "")
    await_file(lab.repo / "log", "one\ntwo\n")


def test_a_warm_start_sees_and_follows_each_of_many_folders(lab):
    commit(lab, {f"part{number}/file": "old" for number in range(100)})
    lab.sh("true").ok()
    lab.host("for part in part*; do printf new > $part/file; done; rm -r part7").ok()
    session = lab.session()
    assert session.sh("cat part*/file").ok() == "new" * 99
    lab.host("for part in part*; do printf last > $part/file; done").ok()
    await_inside(session, "cat part*/file", "last" * 99)


def test_files_cross_during_a_storm_that_never_ends(lab):
    session = lab.session()
    session.begin("""until [ -e calm ]; do
        mkdir storm$((++round)); touch storm$round/{1..50}; sleep 0.02
        [ $round != 20 ] || echo amid > note
    done""")
    await_file(lab.repo / "note", "amid\n")
    lab.write("calm", "")
    session.result().ok()


def test_a_folder_that_both_sides_made_gets_the_users_mode(lab):
    session = lab.session()
    with stopped(session):
        lab.write("both/mine", "mine").parent.chmod(0o755)
        lab.write(private_copy(lab) / "both/agents", "agents").parent.chmod(0o700)
    await_file(lab.repo / "both/agents", "agents")
    await_inside(session, "stat -c %a both; cat both/mine", "755\nmine")


def test_a_folder_that_outlived_its_deletion_goes_in_again_once_it_is_empty(lab):
    lab.write("site/page", "text\n")
    secret = lab.write("site/.env", "KEY=made-up\n")
    lab.sh("rm -r site").ok()
    assert os.listdir(lab.repo / "site") == [".env"]
    lab.sh("test ! -e site").ok()
    secret.unlink()
    lab.sh("test -d site").ok()


def test_such_a_folder_is_forgotten_once_it_is_gone(lab):
    lab.write("site/old/page", "text\n")
    lab.write("site/old/.env", "KEY=made-up\n")
    lab.sh("rm -r site/old").ok()
    lab.host("rm -r site; echo first > site").ok()
    session = lab.session()
    with stopped(session):
        lab.write("site", "mine\n")
        (private_copy(lab) / "site").unlink()
        lab.write(private_copy(lab) / "site/new", "the agent's\n")
    session.finish()
    assert lab.sh("cat site").ok() == "mine\n"


def test_a_renamed_folder_is_still_followed(lab):
    commit(lab, {**many_files(20), "a/deep/file": "one"})
    session = lab.session()
    session.sh("mv a b").ok()
    await_file(lab.repo / "b/deep/file", "one")
    lab.host("mv b c; printf two > c/deep/file").ok()
    await_inside(session, "cat c/deep/file; ls", "twoREADME.md\nc\nsrc\n")
    session.sh("printf three > c/deep/file").ok()
    await_file(lab.repo / "c/deep/file", "three")


def test_sessions_see_each_others_work_and_count_only_their_own(lab):
    sessions = [lab.session() for _ in range(3)]
    for number, session in enumerate(sessions):
        await_git_inside(lab, session)
        session.sh(f"echo {number} > file{number}; git add .; git commit -qm C{number}").ok()
        await_git_on_host(lab, session)
    await_inside(sessions[0], "cat file?", "0\n1\n2\n")
    for session in sessions:
        session.finish().ok()
    assert lab.git("log", "--format=%s", "-3").split() == ["C2", "C1", "C0"]
    assert [(summary(lab, name)["commits"], summary(lab, name)["changed"], held(lab, name))
            for name in lab.sessions()] == [(1, 1, [])] * 3


def test_a_conflict_keeps_both_versions_and_is_named(lab):
    names = ["both", "agreed", "user-deleted", "agent-deleted"]
    commit(lab, {**many_files(20), **{name: "base\n" for name in names}})
    session = lab.session()
    with stopped(session):
        lab.host("echo users | tee both new agent-deleted; echo same > agreed;"
                 "rm user-deleted").ok()
        lab.host("echo agents | tee both new user-deleted; echo same > agreed; rm agent-deleted",
                 cwd=private_copy(lab)).ok()
    assert await_hold(lab, "both")["reason"] == "conflict"
    result = session.finish()

    conflicts = set(summary(lab)["conflicts"])
    assert {"both", "new"} <= conflicts and "agreed" not in conflicts and "both" in result.stderr
    assert [text_of(lab.repo / name) for name in ("both", "new", "agent-deleted")] == \
        ["users\n"] * 3
    assert alerts(lab) == []

    name = lab.sessions()[0]
    assert lab.sh("cat both new agent-deleted").ok() == "users\n" * 3
    for path in ["both", "new", "user-deleted"]:
        assert "+agents" in lab.cli("diff", name, "--", path).ok()


def test_dependency_folders_are_the_sandboxes_own_and_last(lab):
    lab.configure({"workspace": {"shadow": ["out/target"]}})
    commit(lab, {"package.json": '{"dependencies": {"labpkg": "1.0.0"}}',
                 "vendor/node_modules/tracked.js": "old"})
    commit(lab, {".gitignore": "/node_modules\npackage-lock.json\n.venv\n"})
    lab.write("node_modules/host.js", "x")
    lab.write(".venv/pyvenv.cfg", "home = /the/users\n")
    before = snapshot(lab.repo)
    lab.sh(f"""set -e; test ! -e node_modules/host.js
        rm -rf node_modules; npm install --silent --registry {lab.npm.url}; rm package-lock.json
        python -m venv --without-pip .venv; python -m venv --without-pip tools-env
        mkdir -p out/target cache __pycache__; touch out/target/own __pycache__/a.pyc
        echo 'Signature: 8a477f597d28d172789f06886806bc55' > cache/CACHEDIR.TAG
        echo new > vendor/node_modules/tracked.js""").ok()
    assert_quiet(lab)
    files = {path for path, entry in snapshot(lab.repo).items() ^ before.items()
             if entry[1] is not None}
    assert files == {"vendor/node_modules/tracked.js"}
    lab.sh("""node -e 'require("labpkg")' && .venv/bin/python -c '' && ls out/target/own""").ok()


def test_the_summary_names_what_the_host_may_run(lab):
    commit(lab, {**many_files(20), "old.txt": "x", "kept/Makefile": "all:",
                 ".gitignore": "build\n"})
    result = lab.sh("""mkdir -p build .github/workflows; rm old.txt
        touch Makefile notes.txt tool build/out .github/workflows/ci.yml; chmod +x tool build/out
        git add -A; git commit -qm First; git commit -qm Last --allow-empty""")
    told = summary(lab)
    assert sorted(told["runnable"]) == [".github/workflows/ci.yml", "Makefile", "build/out", "tool"]
    assert (told["commits"], told["first_commit"], told["last_commit"]) == \
        (2, lab.git("rev-parse", "@~"), lab.git("rev-parse", "@"))
    assert "Makefile" in result.stderr and (lab.repo / "build/out").exists()


def test_no_file_is_shared_with_the_user(lab):
    commit(lab, many_files(3))
    session = lab.session()
    session.sh("echo new > new; git add new; git commit -qm New").ok()
    await_git_on_host(lab, session)

    def inodes(folder):
        return {path.lstat().st_ino for path in folder.rglob("*")}
    assert [mount for mount in lab.inspect()["Mounts"]
            if mount["RW"] and mount["Source"].startswith(str(lab.repo))] == []
    session.finish().ok()
    assert inodes(lab.repo).isdisjoint(inodes(private_copy(lab)))


def test_root_leaves_nothing_of_its_own_in_a_users_repository(lab):
    commit(lab, {".envrc": "export A=1\n"})
    as_root = {"root": True, "env": {"HOME": str(lab.mkdir(lab.folder / "root"))}}
    work = "mkdir -p a/b; echo $RANDOM > a/b/c; ln -sf c a/b/d; git add a; git commit -qm"
    lab.sh(f"{work} Live; git tag v1; git branch x/y; echo 'export A=2' > .envrc", **as_root).ok()
    lab.cli("apply", "--yes", **as_root).ok()
    assert text_of(lab.repo / ".envrc") == "export A=2\n"
    assert lab.git("log", "-1", "--format=%s") == "Live"
    lab.cli("undo", "--yes", "--", ".envrc", **as_root).ok()
    lab.sh(f"{work} Cloned", "--clone", **as_root).ok()
    assert lab.git("log", "-1", "--format=%s", "--branches=sandbox/*") == "Cloned"
    assert [path for path in lab.repo.rglob("*") if path.lstat().st_uid != lab.uid] == []


def test_a_home_folder_is_refused(lab):
    for folder in [lab.home, lab.home / "..", "/"]:
        result = lab.cli("run", folder, "--", "true")
        assert result.status == 125 and "home folder" in result.stderr


def test_logs_and_state_in_the_workspace_are_out_of_reach(lab):
    env = {"XDG_STATE_HOME": str(lab.repo / "var/state"), "XDG_CONFIG_HOME": str(lab.repo / "etc")}
    config = lab.write("mine.json", '{"monitor": {"bell": false}}')
    result = lab.sh("""find var out etc -type f; cat mine.json; rm -rf var out
                       mkdir -p etc/claude-sandbox out/logs var/state/claude-sandbox
                       echo {} | tee etc/claude-sandbox/config.json out/logs/planted \\
                           var/state/claude-sandbox/planted > mine.json; echo x > honest""",
                    "--log-dir", "out/logs", "--config", config, env=env)
    assert result.ok() == "" and (lab.repo / "honest").exists()
    assert "bell" in config.read_text()
    for path in ["etc/claude-sandbox/config.json", "out/logs/planted",
                 "var/state/claude-sandbox/planted"]:
        assert not (lab.repo / path).exists()
    (journal,) = lab.repo.glob("out/logs/*/events.jsonl")
    assert json.loads(journal.read_text().splitlines()[-1])["action"] == "end"


def test_args_copies_nothing_and_changes_nothing(lab):
    before = sorted(lab.repo.rglob("*"))
    assert lab.workspace in lab.cli("args").ok()
    assert sorted(lab.repo.rglob("*")) == before
    assert not any("README.md" in files for _, _, files in os.walk(lab.state))


def test_a_command_in_a_second_shell_waits_for_neither_side(lab):
    session = lab.session()
    for number in range(5):
        lab.write("input", f"{number}\n" * (1 << 20))
        lab.cli("shell", "--", "bash", "-c", "cp input output; rm input").ok()
        assert text_of(lab.repo / "output") == f"{number}\n" * (1 << 20)
        assert not (lab.repo / "input").exists()
    session.finish().ok()


def test_the_lock_files_that_are_kept_for_a_warm_start_follow_head(lab):
    def opens():
        return "for Cargo.lock" in lab.cli("explain", "index.crates.io").ok()

    commit(lab, {"Cargo.lock": ""})
    lab.sh("true").ok()
    assert opens()
    lab.host("git rm -q Cargo.lock; git commit -qm Gone").ok()
    assert not opens()
    lab.host("git reset -q --hard @~; git pack-refs --all").ok()
    assert opens()
    lab.git("switch", "--detach", "@~")
    assert not opens()
