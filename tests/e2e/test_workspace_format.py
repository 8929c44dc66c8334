"""Every release opens what format 1 left in a project's state folder. Never edit the sample."""
import hashlib
from pathlib import Path

import pytest

SAMPLE = Path(__file__).parent.parent / "fixtures/workspace-format-1"


@pytest.fixture
def project(lab):
    """The project's state folder, with the sample in it."""
    lab.sh("true").ok()
    (folder,) = lab.state.glob("projects/*")
    for path in filter(Path.is_file, SAMPLE.rglob("*")):
        text = path.read_text().replace("/REPO", str(lab.repo)).replace("/STATE", str(folder))
        lab.write(folder / path.relative_to(SAMPLE), text)
    lab.write(".claude-sandbox.json", "{}")
    return folder


def test_a_run_opens_the_sample(lab, project):
    for name in [".envrc", "deploy", ".mcp.json", ".git/hooks/pre-commit"]:
        lab.write(name, "echo new\n")
    lab.git("config", "core.fsmonitor", "./planted")
    lab.configure({"workspace": {"shadow": ["target"]}})
    assert lab.sh("ls target").ok() == "built\n"

    assert (lab.repo / ".envrc").read_text() == "export MINE=1\n"
    assert (lab.repo / "tools/run").read_text() == "# mine\n"
    assert not (lab.repo / "deploy").exists() and (lab.repo / ".mcp.json").exists()
    assert not (lab.repo / ".git/hooks/pre-commit").exists()
    assert "planted" not in lab.git("config", "--list")


def test_restore_opens_the_sample(lab, project):
    listing = lab.cli("restore").ok()
    assert "096c37d6" in listing and f"{project}/clones/20261225-153108-0066/work" in listing
    lab.cli("restore", "096c37d6").ok()
    assert (lab.repo / ".envrc").read_text() == "echo planted\n"


def test_a_remote_that_is_marked_stays_in_doubt(lab):
    url = "https://git.forge.example/acme/project.git"
    lab.git("remote", "add", "origin", url)
    mark = hashlib.sha256(f"{lab.repo}/.git/config\n{url}".encode()).hexdigest()
    lab.write(lab.state / "doubted-remotes" / mark, "")
    assert "may have added the remote" in lab.sh("true").stderr


def test_a_newer_format_is_left_alone(lab, project):
    (record,) = project.glob("guarded/*/record.json")
    lab.write(record, '{"format": 2}')
    result = lab.sh("true")
    assert result.status == 125 and "from a newer claude-sandbox" in result.stderr
    assert record.exists()
