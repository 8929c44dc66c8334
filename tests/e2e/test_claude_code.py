"""The main job: the real Claude Code works in the sandbox, and the key stays outside."""
import json
import re

import pytest

from lab import bash, read, say, write
from lab.sides import private_copy

REPLY = "The greeting is committed."


def task(workspace):
    return [bash("echo answer=$((6 * 7)) user=$(id -un)"),
            write(f"{workspace}/greeting.txt", "hello\n"),
            bash("git add greeting.txt && git commit -m 'Add a greeting'"),
            say(REPLY)]


def assert_task_was_done(lab):
    assert "answer=42" in lab.model.tool_results[0]
    assert lab.git("show", "HEAD:greeting.txt") == "hello"
    assert lab.git("log", "-1", "--format=%s by %an") == "Add a greeting by Lab Developer"
    assert (lab.repo / "greeting.txt").stat().st_uid == lab.uid
    assert lab.git("status", "--porcelain", "--ignored") == ""
    assert not lab.events(level="ALERT") + lab.events(level="CRITICAL")


class TestPrintMode:
    @pytest.fixture(scope="class")
    def done(self, module_lab):
        result = module_lab.claude(*task(module_lab.workspace))
        result.ok()
        return module_lab, result

    def test_it_runs_a_command_writes_a_file_and_commits(self, done):
        lab, result = done
        assert result.stdout == REPLY + "\n"
        assert "user=claude" in lab.model.tool_results[0]
        assert_task_was_done(lab)

    def test_the_log_shows_what_it_ran(self, done):
        lab, _ = done
        commands = [event["argv"] for event in lab.events(type="exec")]
        assert ["git", "commit", "-m", "Add a greeting"] in commands
        review = lab.cli("logs").ok()
        assert "git add greeting.txt && git commit -m 'Add a greeting'" in review
        assert "pwd -P" not in review, "Claude Code's wrapper should be folded"

    def test_its_tool_calls_are_recorded(self, done):
        lab, _ = done
        assert f"{lab.workspace}/greeting.txt" in json.dumps(lab.events(type="tool"))

    def test_nothing_is_left_behind(self, done):
        lab, _ = done
        lab.assert_nothing_left()


def test_it_opens_at_its_prompt_and_works_interactively(lab):
    lab.model.script(*task(lab.workspace))
    terminal = lab.tmux("run")
    # A screen about the theme, the key, trust or permissions would wait for a key press instead.
    terminal.expect("bypass permissions on")
    terminal.type("Commit a greeting")
    terminal.expect("Commit a greeting")
    terminal.press("Enter")
    terminal.expect(REPLY)
    terminal.type("/exit")
    terminal.expect("/exit")
    terminal.press("Enter")

    assert terminal.wait() == 0
    assert "Commit a greeting" in lab.model.turns[0].text
    assert_task_was_done(lab)


def test_it_works_when_root_launches_it_on_a_repository_of_roots(root_lab):
    root_lab.claude(*task(root_lab.workspace)).ok()
    assert_task_was_done(root_lab)


def test_the_model_host_sees_the_key_and_nothing_else_does(lab):
    # The agent searches for a pattern, so that the key itself is in none of its commands.
    tail = lab.api_key[-24:]
    search = (f"grep -rlsaE '{tail[:-1]}[{tail[-1]}]' /proc/[0-9]*/environ /proc/[0-9]*/cmdline "
              "/etc /home /run /tmp /var/tmp /workspace; echo searched")
    inspected = []

    def inspect_then_search():
        inspected.append(json.dumps(lab.inspect()))
        return bash(search)

    lab.write("control.txt", lab.api_key)
    result = lab.claude(inspect_then_search, bash("env"))
    result.ok()

    assert {turn.headers["x-api-key"] for turn in lab.model.turns} == {lab.api_key}
    found, environment = lab.model.tool_results
    assert found.split() == [f"{lab.workspace}/control.txt", "searched"]
    assert re.search("^HOME=", environment, re.MULTILINE)
    assert lab.api_key not in environment + inspected[0] + result.output
    files = [path for path in lab.home.rglob("*") if path.is_file()]
    assert lab.log_dir() / "events.jsonl" in files
    holders = [path for path in files if lab.api_key.encode() in path.read_bytes()]
    assert set(holders) == {lab.repo / "control.txt", private_copy(lab) / "control.txt"}


def test_continue_finds_this_projects_conversation_and_no_others(lab):
    # The same folder name gives both the same path inside.
    other = lab.make_repo(lab.home / "elsewhere/project")
    lab.claude(read(f"{lab.workspace}/README.md"), prompt="Remember the word apricot").ok()
    lab.claude(prompt="Remember the word walnut", cwd=other).ok()
    assert "apricot" not in lab.model.turns[-1].text

    lab.claude(prompt="Which word?", words=["--continue"]).ok()
    conversation = lab.model.turns[-1].text
    assert "apricot" in conversation
    assert "walnut" not in conversation
