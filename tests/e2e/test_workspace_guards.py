"""What a sandbox leaves in its copy lets no secret in, misleads no mount and stops no launch."""
import pytest

from lab.sides import (QUESTION, await_file, await_inside, await_value, commit, held, many_files,
                       private_copy, snapshot, stopped, text_of)

SECRET = "made-up-secret"
SEARCH = "find /workspace -type f -size -64k -exec grep -l made-up-secre[t] {} +; true"


@pytest.mark.parametrize("made", ["ln -s / .env", "mkfifo .env"])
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


@pytest.mark.parametrize("name", ["a,b:c", r"a\\b\"c", r"a\nb"])
def test_no_name_of_something_large_stops_later_launches(lab, name):
    commit(lab, {".gitignore": "a*\n"})
    lab.sh(f"mkdir $'{name}'; truncate -s 300M $'{name}/large'; truncate -s 1G $'{name}.bin'").ok()
    assert lab.sh("stat -c %s a*/large a*.bin").ok() == f"{300 << 20}\n{1 << 30}\n"


@pytest.mark.parametrize("script", [
    "chmod 0 .",
    "chmod 500 .",
    "chmod -R 0 src",
    "mkdir -p $(printf 'd/%.0s' {1..300})",
], ids=["top", "read-only", "all", "deep"])
def test_no_mode_or_depth_stops_later_launches(lab, script):
    commit(lab, many_files(3))
    lab.sh(script)
    lab.write("later", "yes\n")
    assert lab.sh("cat later").ok() == "yes\n"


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
