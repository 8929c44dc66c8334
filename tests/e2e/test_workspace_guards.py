"""What a sandbox leaves in its copy lets no secret in, misleads no mount and stops no launch."""
import os

import pytest

from lab.sides import (QUESTION, await_file, await_inside, await_value, commit, held, many_files,
                       private_copy, snapshot, stopped, text_of)
from lab.stand_in import Relay

SECRET = "made-up-secret"
SEARCH = "find /workspace -type f -size -64k -exec grep -l made-up-secre[t] {} +; true"


@pytest.mark.parametrize("made",
                         ["mkdir .env", "mkdir -p .env/inner", "ln -s / .env", "mkfifo .env"])
def test_what_stands_in_a_secrets_place_does_not_let_it_in_later(lab, made):
    lab.write(".env", SECRET)
    lab.sh(made).ok()
    assert lab.sh(SEARCH).ok() == ""
    assert text_of(lab.repo / ".env") == SECRET


def test_an_editors_copies_of_a_secret_stay_out(lab):
    for name in [".env", ".env~", "#.env#", ".prod.env.swp", "id_rsa.bak", ".env___jb_tmp___"]:
        lab.write(name, SECRET)
    lab.write("notes~", "plain\n")
    assert lab.sh(f"{SEARCH}; cat notes~").ok() == "plain\n"


@pytest.mark.parametrize("change", ["rm conf", "ln -sfn other conf"])
def test_a_link_on_the_way_to_a_hidden_file_cannot_be_changed(lab, change):
    lab.configure({"workspace": {"hide": ["conf/keys"]}})
    lab.write("real/keys", SECRET)
    lab.host("ln -s real conf; ln -s real plain").ok()
    assert lab.sh(f"{SEARCH}; {change}; rm plain").ok() == ""
    assert held(lab) == ["conf"]
    assert lab.sh(SEARCH).ok() == ""


def test_a_token_written_in_place_stays_out_of_a_large_folder(lab):
    commit(lab, {".gitignore": "data\n"})
    os.truncate(lab.write("data/corpus", ""), 300 << 20)
    lab.write("data/.npmrc", "fund=false\n")
    assert lab.sh("cat data/.npmrc").ok() == "fund=false\n"
    lab.host(f"echo _authToken={SECRET} >> data/.npmrc").ok()
    assert lab.sh(SEARCH).ok() == ""


def test_a_submodules_token_stays_out_of_a_large_folder(lab):
    commit(lab, {".gitignore": "data\n"})
    os.truncate(lab.write("data/corpus", ""), 300 << 20)
    for name, user in [("third/private", f"me:{SECRET}@"), ("public", "")]:
        lab.write(f"data/model/.git/modules/{name}/config",
                  f'[remote "origin"]\nurl = https://{user}git.forge.example/x\n')
    assert "origin" in lab.sh("cat data/model/.git/modules/public/config").ok()
    assert lab.sh(SEARCH).ok() == ""


def test_a_large_files_name_cannot_lead_its_mount_to_a_secret(lab):
    commit(lab, {".gitignore": "*.bin\n"})
    lab.write(".env", SECRET)
    lab.sh(r"truncate -s 1G $'\xff.bin'; ln -s .env $'\xef\xbf\xbd.bin'").ok()
    assert SECRET not in lab.sh("head -qc 20 .env *.bin | tr -d '\\0'").ok()


def test_a_large_folders_name_cannot_lead_its_overlay_out_of_the_copy(lab):
    commit(lab, {".gitignore": "data*\n"})
    lab.write(lab.home / "outside/mine", SECRET)
    session = lab.session()
    session.sh(r"""mkdir $'data\xff' $'data\xef\xbf\xbd'; truncate -s 300M $'data\xff/large'
                   echo x > $'data\xef\xbf\xbd/small'""").ok()
    await_file(lab.repo / "data\ufffd/small", "x\n")
    session.sh(r"rm -r $'data\xef\xbf\xbd'").ok()
    await_value((lab.repo / "data\ufffd").exists, False)
    session.sh(r"mkdir other; ln -s other $'data\xef\xbf\xbd'").ok()
    await_value((lab.repo / "data\ufffd").is_symlink, True)
    session.sh(rf"ln -sfn {lab.home}/outside $'data\xef\xbf\xbd'").ok()
    session.finish().ok()
    result = lab.sh(r"cat data*/mine; echo x > $'data\xef\xbf\xbd/planted'; true")
    assert (os.listdir(lab.home / "outside"), result.ok()) == (["mine"], "")


@pytest.mark.parametrize("name", ["a,b:c", r"a\\b\"c", r"a\nb", r"a\xffb"])
def test_no_name_of_something_large_stops_later_launches(lab, name):
    commit(lab, {".gitignore": "a*\n"})
    lab.sh(f"mkdir $'{name}'; truncate -s 300M $'{name}/large'; truncate -s 1G $'{name}.bin'").ok()
    assert lab.sh("stat -c %s a*/large a*.bin").ok() == f"{300 << 20}\n{1 << 30}\n"


def test_another_sandbox_cannot_swap_a_large_file_for_a_link_during_a_launch(lab):
    commit(lab, {".gitignore": "*.bin\n"})
    lab.write(".env", SECRET)
    first = lab.session()
    first.sh("truncate -s 1G large.bin").ok()
    await_value((lab.repo / "large.bin").exists, True)
    second = lab.pty("run", "--", "bash", "-c", "head -c 20 large.bin; true")
    second.expect(QUESTION)
    first.sh("ln -sf .env large.bin").ok()
    await_value((lab.repo / "large.bin").is_symlink, True)
    second.send("n\n")
    result = second.wait()
    assert SECRET not in result.stdout and "large.bin was replaced" in result.stdout


def test_no_link_can_take_a_large_files_place_while_the_container_is_made(lab):
    commit(lab, {".gitignore": "*.bin\n"})
    lab.write(".env", SECRET)
    large = lab.write("large.bin", "")
    os.truncate(large, 1 << 30)

    def swap(host_config):
        large.unlink()
        large.symlink_to(".env")

    with Relay(lab, swap):
        result = lab.sh("head -c 20 large.bin")
    assert (result.status, result.stdout) == (125, "")
    assert "large.bin was replaced" in result.stderr


@pytest.mark.parametrize("script", [
    "chmod 0 /workspace",
    "chmod 0 .",
    "chmod 500 .",
    "chmod -R 0 src",
    "mkdir -p $(printf 'd/%.0s' {1..300})",
], ids=["above", "top", "read-only", "all", "deep"])
def test_no_mode_or_depth_stops_later_launches(lab, script):
    commit(lab, many_files(3))
    lab.sh(script)
    lab.write("later", "yes\n")
    assert lab.sh("cat later").ok() == "yes\n"


def test_a_read_only_folder_does_not_keep_a_place_from_being_shared_again(lab):
    commit(lab, many_files(3))
    lab.configure({"workspace": {"shadow": ["own"]}})
    lab.sh("mkdir src/own; touch src/own/x; chmod 555 src").ok()
    lab.configure({})
    assert lab.sh("test ! -e src/own").status == 0


def test_a_mount_whose_name_the_engine_would_change_is_refused(lab):
    lab.write(lab.home / "data\ufffd/mine", SECRET)
    meant = lab.mkdir(lab.home / os.fsdecode(b"data\xff"))
    result = lab.sh("cat /data/mine", "-v", f"{meant}:/data")
    assert (result.status, result.stdout) == (125, "")
    assert r"data\xff, as that is not UTF-8; rename it" in result.stderr


def test_a_huge_file_of_holes_does_not_delay_the_exit(lab):
    session = lab.session()
    session.sh("truncate -s 1T holes").ok()
    await_value((lab.repo / "holes").exists, True)
    session.sh("touch holes").ok()
    session.close_stdin()
    session.wait(timeout=15).ok()


def test_work_in_a_folder_that_was_a_cache_for_a_while_is_not_lost(lab):
    lab.sh("""mkdir tool; touch tool/pyvenv.cfg; sleep 1; rm tool/pyvenv.cfg
              echo work > tool/main.py""").ok()
    assert text_of(lab.repo / "tool/main.py") == lab.sh("cat tool/main.py").stdout == "work\n"


def test_a_conflict_in_ignored_settings_is_shown_before_it_is_applied(lab):
    commit(lab, {".gitignore": ".vscode\n"})
    lab.write(".vscode/tasks.json", "{}\n")
    session = lab.session()
    with stopped(session):
        lab.write(".vscode/tasks.json", '{"version": "2"}\n')
        lab.write(private_copy(lab) / ".vscode/tasks.json", '{"tasks": ["planted"]}\n')
    session.finish().ok()
    assert "planted" in lab.cli("diff").ok()


def test_a_rebuild_of_ignored_output_is_not_held(lab):
    commit(lab, {".gitignore": "dist\n"})
    lab.write("dist/js/app.js", "old\n")
    session = lab.session()
    session.sh("rm -rf dist; sleep 1; mkdir -p dist/js; echo new > dist/js/app.js").ok()
    await_file(lab.repo / "dist/js/app.js", "new\n")
    lab.write("dist/js/users.js", "mine\n")
    await_inside(session, "cat dist/js/users.js", "mine\n")
    session.finish().ok()
    assert held(lab) == []


def test_a_damaged_archive_brings_back_nothing_that_the_user_has_changed(lab):
    commit(lab, {**many_files(20), "edited": "old\n", "deleted": "old\n"})
    lab.sh("true").ok()
    os.truncate(private_copy(lab).parent / "archive", 10)
    lab.host("echo new > edited; rm deleted").ok()
    inside = lab.sh("cat edited deleted; sleep 2.5").stdout
    assert (text_of(lab.repo / "edited"), text_of(lab.repo / "deleted"), inside) == \
        ("new\n", None, "new\n")


def test_a_folder_that_is_empty_for_one_launch_loses_nothing(lab):
    commit(lab, many_files(20))
    lab.sh("true").ok()
    before = snapshot(lab.repo)
    lab.host("mv project away; mkdir project", cwd=lab.repo.parent).ok()
    lab.sh("true").ok()
    lab.host("rmdir project; mv away project", cwd=lab.repo.parent).ok()
    assert lab.sh("git status -s; cat src/part0/file1.txt").ok() == "line 1\n"
    assert snapshot(lab.repo) == before


def test_a_save_by_rename_is_never_reverted(lab):
    commit(lab, {**many_files(20), "saved": "0\n"})
    session = lab.session()
    lab.host("""for n in {1..60}; do mv saved saved~; sleep 0.0$((n % 4)); echo $n > saved
                rm saved~; sleep 0.02; [ "$(cat saved)" = $n ] || exit 1; done""").ok()
    await_inside(session, "cat saved*", "60\n")
    session.finish().ok()
    assert (held(lab), lab.cli("diff").stdout) == ([], "")


def test_another_sandbox_cannot_swap_a_large_folder_for_a_link_during_a_launch(lab):
    commit(lab, {".gitignore": "data\n"})
    lab.write(".env", SECRET)
    first = lab.session()
    first.sh("mkdir data; truncate -s 300M data/large").ok()
    await_value((lab.repo / "data/large").exists, True)
    second = lab.pty("run", "--", "bash", "-c", "cat data/.env; true")
    second.expect(QUESTION)
    first.sh("rm -r data; ln -s . data").ok()
    await_value((lab.repo / "data").is_symlink, True)
    second.send("n\n")
    assert SECRET not in second.wait().stdout
