"""The private copy and the home of a sandbox on another machine, where they lie in a volume."""
import json
import shlex

import pytest

import test_workspace_guards
import test_workspace_property
from lab import wait_until
from lab.remote_engine import RemoteEngine
from lab.sides import (assert_quiet, await_file, await_git_inside, await_inside,
                       await_value, commit, held, many_files, private_copy, summary, text_of)


@pytest.fixture
def far(lab):
    return RemoteEngine(lab, "socket")


def volumes(lab):
    return [volume for volume in lab.engine.call("GET", "/volumes")["Volumes"] or []
            if (volume["Labels"] or {}).get("claude-sandbox.state") == str(lab.state)]


def has_init(lab):
    return "claude-sandbox-init-" in json.dumps(lab.engine.call("GET", "/volumes"))


def in_volume(lab, script):
    """As the sandbox would, though nothing can start in it while the link is down."""
    (volume,) = volumes(lab)
    return lab.remote.sh(f"cd {volume['Mountpoint']}/tree && setpriv --reuid={lab.uid} "
                         f"--regid={lab.gid} --clear-groups sh -ec {shlex.quote(script)}").ok()


def is_on_engine(lab, text):
    (volume,) = volumes(lab)
    return lab.remote.sh(f"grep -rq {text} {volume['Mountpoint']}").status == 0


def home_of(lab):
    (home,) = lab.state.glob("projects/*/home")
    return home


def test_caches_last_there_and_only_work_and_claude_codes_state_come_back(lab, far):
    commit(lab, {"app/node_modules/tracked.js": "ours\n"})
    lab.sh("""mkdir -p web/node_modules/left env/lib ~/.npm ~/.claude/projects
              echo home >env/pyvenv.cfg; echo cached >web/node_modules/left/index.js
              echo cached >~/.npm/index; echo said >~/.claude/projects/talk.jsonl
              echo scratch-$((6 * 7)) >$TMPDIR/file
              git worktree add -q ../side; mkdir ../side/node_modules ../env
              echo draft >../side/draft; echo home >../env/pyvenv.cfg
              echo cached | tee ../side/node_modules/index.js >../env/module.py
              echo work >web/app.js; echo theirs >app/node_modules/tracked.js""").ok()
    assert_quiet(lab)
    assert not is_on_engine(lab, "scratch-42")
    assert lab.host("git status --porcelain -uall").ok() == (
        " M app/node_modules/tracked.js\n?? web/app.js\n")
    assert text_of(home_of(lab) / ".claude/projects/talk.jsonl") == "said\n"

    assert lab.sh("""echo cached >env/lib/module.py; test -w $TMPDIR
                     cat web/node_modules/left/index.js ~/.npm/index""").ok() == "cached\n" * 2
    assert lab.host(f"grep -rlx cached {lab.repo} {lab.state}/projects").stdout == ""

    # What has lost its marker is work, as it is locally.
    lab.sh("rm env/pyvenv.cfg").ok()
    assert text_of(lab.repo / "env/lib/module.py") == "cached\n"

    far.machine.clear()
    assert lab.sh("cat web/app.js; ls web; git -C ../side status -s draft").ok() == (
        "work\napp.js\n?? draft\n")
    assert_quiet(lab)


def test_secrets_hidden_files_and_large_data_stay_here(lab):
    commit(lab, {".gitignore": "data\n*.bin\n"})
    lab.sh("echo made-up-notes >notes.txt; mkdir node_modules; echo made-up >node_modules/x").ok()
    RemoteEngine(lab, "tls")
    lab.sh("grep -q made-up notes.txt && test ! -e node_modules").ok()
    assert is_on_engine(lab, "made-up-notes")

    lab.write(".env", "KEY=made-up-key")
    lab.write("data/.env", "KEY=made-up-key")
    lab.write("data/labels", "mine")
    lab.host("truncate -s 300M data/images model.bin").ok()
    for path in (".claude/.claude.json", ".claude/backups/.claude.json.backup.1",
                 ".claude/.credentials.json", ".config/anthropic/credentials/default.json"):
        lab.write(home_of(lab) / path, json.dumps({"primaryApiKey": "made-up-sign-in"}))
    lab.configure({"workspace": {"hide": ["notes.txt"]}})
    result = lab.sh("ls; mkdir -p data; echo new >data/results; echo theirs >data/labels")
    assert not {"notes.txt", "model.bin"} & set(result.ok().split())
    assert "data (large and ignored; --include" in result.stderr and "model.bin" in result.stderr
    assert not is_on_engine(lab, "made-up")
    assert [text_of(lab.repo / "data" / name) for name in ("results", "labels")] == [
        "new\n", "mine"]
    assert held(lab) == ["data/labels"]


def test_changes_on_both_sides_of_a_cut_link_are_conflicts(lab, far):
    commit(lab, {"both": "first\n", "deleted": "first\n", "kept": "first\n", "staged": "first\n"})
    session = lab.session()
    theirs = session.sh("""cp .git/index .git/theirs; export GIT_INDEX_FILE=.git/theirs
                           git update-index --add --cacheinfo 100644,$(git rev-parse :kept),added
                           git commit-tree -p HEAD -m Theirs HEAD^{tree}""").ok().strip()
    lab.cli("diff").ok()
    far.cut()
    lab.host("echo mine >both; echo mine >kept; rm deleted; echo mine >staged").ok()
    lab.host("git commit -qm Mine staged; git stash store -m Aside $(git stash create)").ok()
    mine, copy = lab.git("rev-parse", "main"), private_copy(lab)
    await_value(lambda: [text_of(copy / name) for name in ("both", "kept", "deleted",
                                                           ".git/refs/heads/main")],
                ["mine\n", "mine\n", None, mine.strip() + "\n"])
    wait_until(lambda: bytes.fromhex(lab.git("rev-parse", ":staged").strip())
               in (copy / ".git/index").read_bytes() and (copy / ".git/logs/refs/stash").exists())
    in_volume(lab, f"""echo theirs >both; echo theirs >deleted; rm kept; echo new >new
                       echo {theirs} >.git/refs/heads/main; mkdir -p .git/logs/refs
                       : >.git/logs/refs/stash; mv .git/theirs .git/index""")
    far.mend()
    far.reset()

    await_file(lab.repo / "new", "new\n")
    await_inside(session, "git show :staged; git stash list --format=%gs", "mine\nAside\n")
    session.finish().ok()
    assert held(lab) == sorted(["both", "deleted", "kept", "refs/heads/main"])
    assert [text_of(lab.repo / name) for name in ("both", "kept", "deleted")] == [
        "mine\n", "mine\n", None]
    assert lab.git("rev-parse", "main") == mine
    assert lab.host("git show :staged :added").ok() == "mine\nfirst\n"
    assert lab.git("rev-parse", summary(lab)["branch"]).strip() == theirs
    assert "Aside" in lab.git("stash", "list")


def test_packing_refs_across_a_cut_link_loses_neither_sides_commit(lab, far):
    lab.git("branch", "other")
    session = lab.session()
    theirs = session.sh("""git commit-tree -p HEAD -m Theirs HEAD^{tree}
                           test ! -e .git/refs/heads/main""").ok().strip()
    lab.cli("diff").ok()
    far.cut()
    lab.host("git commit -q --allow-empty -m Mine; git branch -f other").ok()
    mine, copy = lab.git("rev-parse", "main") + "\n", private_copy(lab)
    for name in ("main", "other"):
        await_file(copy / ".git/refs/heads" / name, mine)
    in_volume(lab, f"sed -i 's,.* refs/heads/main$,{theirs} refs/heads/main,' .git/packed-refs")
    far.mend()
    far.reset()

    wait_until(lambda: theirs in lab.git("for-each-ref", "refs/heads/sandbox"))
    await_inside(session, "git rev-parse main other", f"{theirs}\n{mine}")
    session.finish().ok()
    assert lab.host("git rev-parse main other").ok() == mine * 2
    assert held(lab) == ["refs/heads/main"]


def test_a_commit_that_is_packed_just_after_the_users_has_landed_is_not_lost(lab, far):
    """The lock stands for the sandbox's commit, which keeps the user's from taking its file."""
    session = lab.session()
    theirs = session.sh("""git commit-tree -p HEAD -m Theirs HEAD^{tree}
                           touch .git/refs/heads/main.lock""").ok().strip()
    lab.git("commit", "-q", "--allow-empty", "-m", "Mine")
    mine = lab.git("rev-parse", "main")
    await_inside(session, "git rev-parse main", f"{mine}\n")
    session.sh(f"sed -i s/{mine}/{theirs}/ .git/packed-refs; rm .git/refs/heads/main.lock").ok()

    wait_until(lambda: theirs in lab.git("for-each-ref", "refs/heads/sandbox"))
    session.finish().ok()
    assert lab.git("rev-parse", "main") == mine and held(lab) == ["refs/heads/main"]


def test_ignored_data_that_grows_large_stays_here_and_hides_no_work(lab, far):
    commit(lab, {".gitignore": "data\nsmall\n*.bin\n"})
    lab.host("truncate -s 300M model.bin").ok()
    session = lab.session()
    lab.write("data/first", "early\n")
    await_inside(session, "cat data/first", "early\n")
    lab.host("""mkdir ../part small; truncate -s 150M ../part/a ../part/b; mv ../part data/
                echo last >small/last""").ok()
    await_inside(session, "cat small/last", "last\n")
    lab.cli("shell", "--", "sh", "-c", "echo theirs >model.bin; echo new >data/results").ok()
    assert "your new files in it are not sent" in session.finish().stderr
    assert in_volume(lab, "find data -type f | sort") == "data/first\ndata/results\n"
    assert not list(private_copy(lab).glob("data/part/*"))
    assert text_of(lab.repo / "data/results") == "new\n"
    assert held(lab) == ["model.bin"] and (lab.repo / "model.bin").stat().st_size == 300 << 20


def test_a_rename_is_no_wipe_and_a_wipe_is_still_one(lab, far):
    commit(lab, {**many_files(200), ".gitignore": "*.log\n"})
    lab.write("old.log", "ignored\n")
    lab.sh("mv src lib; mv old.log new.log").ok()
    assert_quiet(lab)
    assert not (lab.repo / "src").exists() and not (lab.repo / "old.log").exists()
    lab.sh("rm -r lib new.log")
    assert len(list(lab.repo.glob("lib/*/*.txt"))) == 200 and (lab.repo / "new.log").exists()


def test_a_change_that_follows_the_users_is_no_conflict(lab, far):
    session = lab.session()
    commit(lab, {"file": "mine\n"})
    await_git_inside(lab, session)
    session.sh("git diff-index --quiet HEAD").ok()
    session.sh("echo theirs >file; git commit -qam Theirs").ok()
    lab.write("saved", "just now\n")
    lab.cli("shell", "--", "cp", "saved", "copied").ok()
    assert text_of(lab.repo / "copied") == "just now\n"
    session.finish().ok()
    assert_quiet(lab)
    assert lab.host("git log -1 --format=%s; git status -s file").ok() == "Theirs\n"


def test_apply_fetches_a_killed_sessions_work_and_prune_waits_for_that(lab, far):
    commit(lab, {"both": "first\n"})
    session = lab.session()
    session.begin("while :; do echo $((++n)) >counter; read -t 0.05 _ <> <(:); done")
    wait_until(lambda: text_of(lab.repo / "counter"))
    far.cut()
    lab.write("both", "mine\n")
    await_file(private_copy(lab) / "both", "mine\n")
    in_volume(lab, "echo late >late; echo theirs >both; echo 'touch ~/pwned' >.envrc; "
                   ": >.git/index.lock")
    session.signal(9)
    session.wait()
    far.mend()

    assert "`claude-sandbox apply` fetches it" in lab.cli("diff").stderr
    assert "may have work" in lab.cli("prune", "--older-than", "0").ok() and volumes(lab)
    socket = far.host.removeprefix("unix://")
    lab.host(f"mv {socket} {socket}.away").ok()
    unreached = lab.cli("apply", "--", "nothing")
    assert unreached.status and "until it can be fetched" in unreached.stderr
    lab.host(f"mv {socket}.away {socket}").ok()

    lab.cli("apply", "--", "nothing")
    assert lab.containers() == []
    assert [text_of(lab.repo / name) for name in ("late", "both", ".envrc")] == [
        "late\n", "mine\n", None]
    assert in_volume(lab, "cat counter") == text_of(lab.repo / "counter")
    lab.cli("apply", "--yes").ok()
    assert text_of(lab.repo / "both") == "theirs\n"

    lab.sh("git add late").ok()
    assert has_init(lab)
    lab.cli("prune", "--older-than", "0").ok()
    assert not volumes(lab) and not has_init(lab)


def test_a_clone_that_outlasts_its_link_says_so_and_the_next_run_there_fetches_it(lab, far):
    lab.configure({"engine": {"link_timeout": "2s"}})
    session = lab.session("--clone")
    late = session.sh("""git commit -q --allow-empty -m Early
                         git commit-tree -p HEAD -m Late HEAD^{tree}""").ok().strip()
    lab.cli("diff")
    far.cut()
    in_volume(lab, f"echo {late} >.git/refs/heads/main")
    far.reset()
    assert "may still be on" in session.wait().stderr
    lab.configure({})
    far.mend()

    first, engine = lab.sessions()[0], lab.env["DOCKER_HOST"]
    other = {"DOCKER_HOST": far.engine.host}
    here = lab.sh("true", env=other)
    assert here.status == 0 and "may have left work" in here.stderr
    assert lab.sh("git log -1 --format=%s", f"--resume-clone={first}").ok() == "Late\n"
    assert late in lab.git("for-each-ref", f"refs/heads/sandbox/{first}*")
    elsewhere = lab.sh("true", f"--resume-clone={lab.sessions()[-1]}", env=other)
    assert engine.removeprefix("unix://") in elsewhere.stderr and elsewhere.status


def test_the_sides_converge_over_the_stream(lab, far):
    test_workspace_property.test_the_sides_converge_and_nothing_is_lost_or_planted(lab, 0)


def test_a_place_that_is_shared_again_is_emptied_even_in_a_read_only_folder(lab, far):
    test_workspace_guards.test_a_read_only_folder_does_not_keep_a_place_from_being_shared_again(lab)
    assert not (lab.repo / "src/own").exists()


def test_a_replaced_engine_does_not_pass_for_one_that_has_lost_the_work(lab, far):
    session = lab.session()
    session.signal(9)
    session.wait()
    record = private_copy(lab).parent / "far.json"
    lab.write(record, json.dumps({**json.loads(record.read_text()), "engine_id": "another",
                                  "volume": "on-another"}))
    refused = lab.cli("apply")
    assert refused.status and f"gone for good, remove {record}" in refused.stderr
    record.unlink()
    assert "is brought back now" in lab.cli("apply").stderr
