"""All that release 0.1 stored opens whole. record_release.py made it, with that release's program.

The tests share one home, as a user who has just upgraded does.
"""
import html
import json
import re
import shutil
import subprocess

import pytest

from lab import bash
from lab.issuer import Issuer
from lab.release import ARCHIVE, NOTES, lab_in_place


@pytest.fixture(scope="module")
def lab(bench):
    with lab_in_place(bench) as lab:
        shutil.rmtree(lab.home)
        # With today's times, or Claude Code would one day clear the conversation away as old.
        subprocess.run(["tar", "--extract", "--touch", "--numeric-owner", "--file", ARCHIVE,
                        "--directory", lab.folder], check=True)
        lab.env.update(GIT_SSL_CAINFO=str(lab.ca_file), WEATHER_KEY="made-up-weather-key")
        yield lab


@pytest.fixture(scope="module")
def notes(lab):
    return json.loads((lab.home / NOTES).read_text())


@pytest.fixture(scope="module")
def issuer(lab, notes):
    issuer = Issuer(lab)
    issuer.owners.update(notes["tokens"])
    return issuer


def findings(review):
    """The verdict's count of them, and the time and the rule of each."""
    return re.findall(r"\AVerdict: .* \((.*)\)$|^  [A-Z]+ +([\d:]{8} [\w.-]+):", review, re.M)


def commands(review):
    return re.findall(r"^[\d:]{8} \$ (.*)", review, re.M)


def test_every_log_reads_as_it_did(lab, notes):
    listed = [json.loads(line) for line in lab.cli("logs", "--list", "--json").ok().splitlines()]
    assert len(notes["logs"]) == 10
    assert set(notes["logs"]) <= {facts["session"] for facts in listed}
    for session, then in notes["logs"].items():
        assert lab.cli("logs", session, "--verify").ok() == then["verify"]
        printed = lab.cli("logs", session, "--json").ok().splitlines()
        assert list(map(json.loads, printed)) == lab.events(session)

        review, page = lab.cli("logs", session).ok(), lab.cli("logs", session, "--html", "-").ok()
        assert findings(review) == findings(then["review"]) != []
        assert commands(review) == commands(then["review"]) != []
        text = html.unescape(re.sub("<[^>]*>", "", page))
        for line in [*commands(review), *re.findall("[0-9a-f]{64}", then["verify"]),
                     *(alert["rule"] for alert in lab.events(session, type="alert"))]:
            assert line in text


def test_the_config_and_the_trust_in_a_repositorys_hold(lab, notes):
    now = json.loads(lab.cli("config", "--json").ok())
    assert notes["config"].keys() <= now.keys()
    chosen = {key: entry for key, entry in notes["config"].items() if entry["origin"] != "default"}
    assert "STAGE=trusted" in chosen["env"]["value"]
    assert {key: now[key] for key in chosen} == chosen

    # The record covers the host list that the file names, too.
    hosts = (lab.repo / "hosts.txt").read_text()
    lab.write("hosts.txt", hosts + "stranger.example\n")
    edited = json.loads(lab.cli("config", "--json").ok())
    lab.write("hosts.txt", hosts)
    assert edited["env"]["untrusted"]


def test_the_home_the_shadowed_folders_and_the_conversation_go_on(lab, notes, issuer):
    built = [f"{folder}/built" for folder in notes["shadowed"]]
    (conversation,) = [path.stem for path in lab.state.glob("projects/**/*.jsonl")
                       if "marmalade" in path.read_text()]
    lab.claude(bash(f"cat ~/notes {' '.join(built)}; echo $STAGE; ls keys"),
               words=["--resume", conversation]).ok()
    assert lab.model.tool_results[-1].split()[:5] == ["kept", *notes["shadowed"], "trusted"]
    assert "site.pem" not in lab.model.tool_results[-1]
    assert "marmalade" in lab.model.turns[-1].text and issuer.prompts[-1] == "shared"
    assert not lab.events(type="alert") and not any((lab.repo / path).exists() for path in built)


def test_a_projects_sign_in_serves_and_its_killed_session_is_checked(lab, issuer):
    plant = lab.home / "client/.envrc"
    assert plant.exists()
    # A folder with another inode would pass for a fresh checkout, and no archive can keep one.
    (metadata,) = lab.state.glob("projects/*/guarded/*/metadata.json")
    record = json.loads(metadata.read_text())
    (top,) = [item for item in record["items"] if item["path"] == str(plant.parent)]
    stat = lab.execute(["stat", "--format=%i %.9W", plant.parent]).ok()
    top["inode"], top["born"] = stat.replace(".", "").split()
    metadata.write_text(json.dumps(record))

    lab.claude(cwd=plant.parent).ok()
    assert issuer.prompts[-1] == "client" and not plant.exists()
    assert ".envrc" in lab.cli("restore", cwd=plant.parent).ok()


def test_a_console_key_serves(lab, issuer):
    lab.claude(cwd=lab.home / "console").ok()
    assert issuer.prompts[-1] == "console"


def test_what_was_set_aside_or_kept_comes_back(lab, notes):
    assert lab.cli("restore").ok() == notes["restore"]
    lab.cli("restore", *re.findall(r"^([0-9a-f]{8}) ", notes["restore"], re.M)).ok()
    assert {path: (lab.repo / path).read_text() for path in notes["plants"]} == notes["plants"]

    (clone,) = re.findall(r"/\S+/work$", notes["restore"], re.M)
    assert lab.git("status", "--short", cwd=clone) == "?? draft.txt"
    assert lab.git("log", "-1", "--format=%s", cwd=clone) == "In a clone"
    lab.git("fsck", cwd=clone)


def test_a_urls_repository_keeps_its_branch_and_takes_more(lab):
    url = lab.github.create("acme/public", private=False, source=lab.repo)
    lab.sh("git commit -qm 'Once more' --allow-empty", url).ok()
    (store,) = lab.state.glob("projects/*/repository.git")
    subjects = lab.git("for-each-ref", "--format=%(subject)", "refs/heads/sandbox", cwd=store)
    assert {"From a URL", "Once more"} <= set(subjects.splitlines())
