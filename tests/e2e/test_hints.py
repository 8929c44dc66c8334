"""The commands that we tell the user to run work when they are pasted, and open no more."""
import json
import re
import shlex

import pytest

from lab import bash, say

FETCH = "curl -s https://docs.example/"


@pytest.fixture
def docs(lab):
    return lab.serve("docs.example", lambda request: "a page")


def test_the_hint_for_a_blocked_download_opens_reading_in_one_project(lab, docs):
    other = lab.make_repo(lab.home / "elsewhere/project")
    blocked = lab.sh(FETCH)
    hint = re.search("if you trust it: (.*)", blocked.stderr)[1]
    bystander = lab.session(cwd=other)
    lab.host(hint, cwd=other).ok()

    result = lab.sh(f"{FETCH}; curl -s -d x https://docs.example/")
    assert result.ok().startswith("a page") and "refused POST" in result.stdout
    assert [request.method for request in docs.requests] == ["GET"]
    assert bystander.sh(FETCH).status != 0 and lab.sh(FETCH, cwd=other).status != 0
    assert lab.sh(FETCH, "--profile", "strict").stderr.count("run again with: --read docs.ex") == 1
    assert lab.git("status", "--porcelain", "--ignored") == ""
    assert not (lab.home / ".config").exists()


def test_the_agents_hint_opens_the_live_session_and_later_ones(lab, docs):
    session = lab.session()
    hint = re.search("`(claude-sandbox allow --read.*?)`",
                     session.sh("cat /etc/claude-code/CLAUDE.md").ok())[1]
    lab.host(hint.replace("HOST", "docs.example"), cwd=lab.mkdir(lab.home / "Downloads")).ok()
    assert session.sh(FETCH).ok() == "a page"
    session.finish().ok()
    read = json.loads(lab.cli("config", "--json").ok())["network.read"]
    assert read["value"] == ["docs.example"] and read["origin"].startswith(str(lab.state))


def test_explains_hint_needs_no_session(lab):
    hint = re.search("To download from it: (.*)", lab.cli("explain", "*.docs.example").ok())[1]
    assert "no project" in lab.host(hint, cwd=lab.home).stderr
    assert "choose one" in lab.host(hint + " --save").stderr
    lab.host(hint, cwd=lab.mkdir("below")).ok()
    assert "config.json" in lab.cli("explain", "a.docs.example").ok()


def test_a_repository_given_by_url_is_a_project_and_docker_run_has_none(lab, docs):
    url = lab.github.create("acme/public", source=lab.repo)
    lab.git("config", "--global", "http.sslCAInfo", lab.ca_file)
    hint = re.search("if you trust it: (.*)", lab.sh(FETCH, url).stderr)[1]
    lab.host(hint).ok()
    assert lab.sh(FETCH, url).ok() == "a page"

    result = lab.cli("docker", "run", "--rm", "claude-sandbox", "sh", "-c", FETCH)
    assert result.status != 0 and "run again with: --read docs.example" in lab.cli("logs").ok()
    refusal = lab.cli("allow", "--project", "docs.example", lab.sessions()[-1])
    assert "has no project" in refusal.stderr


def converse(terminal, prompt, reply):
    terminal.expect("bypass permissions on")
    for text, answer in ((prompt, reply), ("/exit", "Resume this session with:\n.*--resume ")):
        terminal.type(text)
        terminal.expect(text)
        terminal.press("Enter")
        terminal.expect(answer)
    assert terminal.wait() == 0
    return re.search("Resume this session with:\n(.*)", terminal.screen())[1]


def test_the_hint_for_resuming_is_the_same_sandbox_again(lab):
    repo = lab.make_repo(lab.home / "it's mine")
    secrets = {"MY_TOKEN": "made-up-value", "DATABASE_URL": "postgres://me:made-up-value@db/app"}
    lab.env.update(secrets)
    lab.model.script(bash("echo apricot >note"), say("It is noted."))
    first = lab.tmux("run", "--profile", "strict", "--clone", "-e", "MAX_THINKING_TOKENS=2048",
                     *(f"--env={name}={value}" for name, value in secrets.items()), repo,
                     env={"FORCE_COLOR": "1"})
    program, *words = shlex.split(converse(first, "Note the fruit", "It is noted."))
    assert program == "claude-sandbox" and "made-up-value" not in first.transcript
    lab.sh("echo walnut >note", "--clone", repo).ok()

    lab.model.script(bash("echo $(cat note) $MY_TOKEN $MAX_THINKING_TOKENS"), say("That was it."))
    again = converse(lab.tmux(*words), "Which one", "That was it.")
    assert "Note the fruit" in lab.model.turns[-1].text
    assert "apricot made-up-value 2048" in lab.model.tool_results[-1]
    assert lab.events(action="start")[0]["profile"] == "strict"
    assert again.count("--resume-clone") == 1 and lab.sessions()[-1] in again


def test_in_a_second_terminal_the_hint_leads_back_there(lab):
    lab.session()
    lab.model.script(say("Good day."))
    hint = converse(lab.tmux("shell", "--", "claude", "--dangerously-skip-permissions"),
                    "Hello there", "Good day.")
    assert hint.startswith(f"claude-sandbox shell {lab.sessions()[0]} -- claude --")
