"""What `make` shows while it sets a machine up, and which machines it refuses."""
import re
import shutil
from pathlib import Path

import pytest

from lab.bench import CHECKOUT
from lab.process import Terminal

SUDO = """#!/bin/sh
if [ ! -e ~/signed-in ]; then
    printf 'password: ' >&2
    read -r word && touch ~/signed-in || exit 1
fi
exec "$@"
"""
APT_GET = """#!/bin/sh
seq -f 'Unpacking %g' 500
case $* in *install*) exit "$APT_STATUS" ;; esac
"""


@pytest.fixture
def scripts(lab):
    return shutil.copytree(CHECKOUT / "scripts", lab.folder / "scripts")


@pytest.fixture
def fresh_machine(lab):
    """It has no package, and a sudo that asks once."""
    for name, text in {"sudo": SUDO, "apt-get": APT_GET, "dpkg-query": "#!/bin/sh\n"}.items():
        lab.write(lab.home / "bin" / name, text, 0o755)
    lab.env.update(PATH=f"{lab.home}/bin:/usr/bin:/bin", TMPDIR=str(lab.mkdir(lab.home / "tmp")))


@pytest.mark.parametrize("status", [0, 100])
def test_a_step_shows_its_log_only_if_it_fails(lab, scripts, fresh_machine, status):
    result = lab.execute([scripts / "packages", "build"], input="secret\n",
                         env={"APT_STATUS": str(status)})
    kept = list((lab.home / "tmp").iterdir())
    assert result.status == status and "password: " in result.stderr
    if status:
        (log,) = kept
        assert str(log) in result.stderr.splitlines()[-1]
        assert result.stderr.count("Unpacking") == log.read_text().count("Unpacking") == 1000
    else:
        assert len(result.output.splitlines()) == 2 and not kept


@pytest.mark.parametrize("status", [0, 100])
def test_a_terminal_shows_sudos_question_and_then_one_line(lab, scripts, fresh_machine, status):
    terminal = lab.spawn([scripts / "packages", "build"], kind=Terminal,
                         env={"APT_STATUS": str(status), "TERM": "xterm"})
    terminal.expect("password: $")
    terminal.send("secret\n")
    result = terminal.wait()
    assert result.status == status and "  Unpacking 500\033" in result.stdout
    assert result.stdout.count("\n") == (1004 if status else 3)


def prerequisites(lab, tmp_path, *words, **env):
    return lab.execute(["make", "prerequisites", f"BUILD={tmp_path}", *words], cwd=CHECKOUT,
                       env=env, root=True)


def test_an_old_library_is_refused_by_name(lab, tmp_path):
    prerequisites(lab, tmp_path).ok()
    (tmp_path / "libcurl.pc").write_text("Name: libcurl\nDescription: -\nVersion: 7.9.8\n")
    result = lab.execute(["make", f"BUILD={tmp_path}", f"{tmp_path}/src/base/buf.o"], cwd=CHECKOUT,
                         env={"PKG_CONFIG_PATH": str(tmp_path)}, root=True)
    assert "needs libcurl 7.81 or later, and this machine has 7.9.8" in result.stderr
    assert result.status and not list(tmp_path.rglob("*.o"))


def test_an_old_compiler_is_refused(lab, tmp_path):
    result = prerequisites(lab, tmp_path, "CC=gcc -U__GNUC__ -D__GNUC__=9")
    assert result.status and "needs gcc 11 or later, and this machine has 9" in result.stderr


def test_the_manual_gives_the_least_versions_that_the_build_checks():
    checked = re.search(r"LEAST_VERSIONS := (.*\\\n.*)", (CHECKOUT / "Makefile").read_text())[1]
    versions = re.findall(r":([\d.]+)", checked)
    manual = Path(CHECKOUT, "docs/install.md").read_text()
    assert versions and set(versions) <= set(re.findall(r"\d+(?:\.\d+)+", manual))
