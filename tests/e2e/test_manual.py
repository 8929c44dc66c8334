"""Help, man pages, completions, the schema and the reference, each in the tool that reads it."""
import json
import re
import shlex

import jsonschema
import pytest

from lab.bench import CHECKOUT
from lab.process import Terminal


@pytest.fixture(scope="module")
def lab(module_lab):
    return module_lab


@pytest.fixture(scope="module")
def helps(lab):
    names = re.findall(r"^  (?!claude-sandbox)([a-z]+)  ", lab.cli("--help").ok(), re.M)
    assert {"run", "logs", "doctor"} <= set(names)
    return {name: lab.cli("help", name).ok() for name in names}


def generate(lab, kind):
    return lab.cli("generate", kind).ok()


def options_in(help_text):
    return re.findall(r"^  (?:-\w, )?(--[\w-]+)", help_text, re.M)


def test_every_command_has_examples_that_it_accepts(lab, helps):
    for name, text in helps.items():
        examples = text.split("\nExamples:\n")[1].splitlines()
        own = [shlex.split(line)[2:] for line in examples
               if line.startswith(f"  claude-sandbox {name}")]
        assert examples, name
        if name == "docker":  # its words, --help included, are Docker's
            continue
        assert own, name
        for words in own:
            assert lab.cli(name, "--help", *words).ok() == text


@pytest.mark.parametrize("name", ["help", "version", "gateway", "generate", "judge", "webhook"])
def test_help_works_for_the_commands_that_are_not_listed(lab, name):
    assert lab.cli("help", name).ok().startswith("Usage: ")


def test_the_reference_is_current(lab):
    advice = "run `make docs`"
    assert (CHECKOUT / "docs/commands.md").read_text() == generate(lab, "commands"), advice
    page = (CHECKOUT / "docs/configuration.md").read_text()
    assert page.split(" -->\n")[-1] == generate(lab, "settings"), advice


def render(lab, kind):
    page = lab.write(lab.home / f"page.{kind[-1]}", generate(lab, kind))
    result = lab.execute(["man", "--warnings=w", "--local-file", page], env={"MANWIDTH": "80"})
    assert result.stderr == ""
    return result.ok()


def test_the_man_pages_render_and_say_all(lab, helps):
    page = render(lab, "man1")
    for name, text in helps.items():
        assert re.search(rf"^   {name}\b", page, re.M)
        for wanted in options_in(text) + text.split("\nExamples:\n")[1].splitlines():
            assert wanted.strip() in page

    keys = re.findall(r"^\| `([\w.]+)`", generate(lab, "settings"), re.M)
    assert "limits.memory" in keys
    assert set(keys) <= set(render(lab, "man5").split())


@pytest.fixture(scope="module", params=["bash", "zsh"])
def complete(request, lab):
    """Types a line and a tab into a real shell, and returns the words that the line then has."""
    lab.mkdir(lab.state / "logs/20260101-000000-past")
    lab.mkdir(lab.state / "run/20260101-000000-live")
    lab.write("folder/file.json", "")
    lab.write("foldout.txt", "")
    script = lab.write(lab.home / request.param / "_claude-sandbox", generate(lab, request.param))
    argv, load = {
        "bash": (["bash", "--norc"], f"source {script}"),
        "zsh": (["zsh", "-f"], f"bindkey -e; fpath+=({script.parent}); autoload compinit; "
                               "compinit -D -u"),
    }[request.param]
    shell = lab.spawn(argv, kind=Terminal, env={"TERM": "dumb"})
    shell.send(f"{load}; show() {{ echo \"<$*>\"; }}; echo LOAD''ED\n")
    shell.expect("LOADED")

    def press_tab(line):
        shell.send(f"claude-sandbox {line}\t\x01show \n")
        return shell.expect(r"<claude-sandbox (.*?)/?>")[1]
    yield press_tab
    shell.send("exit\n")
    shell.wait()


@pytest.mark.parametrize("typed, completed", [
    ("doct", "doctor"),
    ("gatew", "gatew"),
    ("--vers", "--version"),
    ("help tru", "help trust"),
    ("run --pids", "run --pids-limit"),
    ("logs --pids", "logs --pids"),
    ("run --profile s", "run --profile strict"),
    ("run --push=d", "run --push=deny"),
    ("run -m 1g fol", "run -m 1g folder"),
    ("run --memory fol", "run --memory fol"),
    ("run --config folder/f", "run --config folder/file.json"),
    ("run -- --pids", "run -- --pids"),
    ("logs --level CR", "logs --level CRITICAL"),
    ("logs 2026", "logs 20260101-000000-past"),
    ("stop 2026", "stop 20260101-000000-live"),
])
def test_completion(complete, typed, completed):
    assert complete(typed).rstrip("=") == completed


@pytest.fixture(scope="module")
def validator(lab):
    schema = json.loads(generate(lab, "schema"))
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


GOOD = [
    {},
    {"$schema": "schema.json", "image": "debian:13", "limits.memory": "8 GiB", "git": None},
    {"profile": "strict", "gpus": 2, "limits": {"cpus": 1.5, "pids": 99, "timeout": "1h 30m",
                                                "disk": 2 ** 30, "wait": True, "memory": None}},
    {"network": {"publish": [3000, "8080:80"], "read": ["*.example.com"]}, "gpus": "device=0,1"},
    {"env": {"A": "b", "N": 1, "TZ": None}, "git": {"read_token": {"command": "gh auth token"}}},
    {"env": ["A=b"], "monitor": {"command": ["mail", "me"], "levels": {"git.force": "ALERT"}}},
    {"credentials": {"a.example": {"file": "key", "basic_user": "me", "writes": True},
                     "b.example": {"command": ["x"], "lifetime": 60, "header": "X-Key"}}},
]
BAD = [
    [], {"limit": {}}, {"limits": {"memroy": "8g"}}, {"limits": "8g"}, {"profile": "lax"},
    {"limits": {"memory": "lots"}}, {"limits": {"memory": 8}}, {"limits": {"pids": 1.5}},
    {"limits": {"timeout": "1h30"}}, {"limits": {"wait": "true"}}, {"limits": {"cpus": 0}},
    {"gpus": "some"}, {"network": {"read": "a.example"}}, {"network": {"host_ports": [70000]}},
    {"env": {"A": []}}, {"git": {"read_token": "secret"}}, {"git": {"read_token": {}}},
    {"git": {"read_token": {"env": "A", "header": "B"}}},
    {"credentials": {"a.example": {"env": "A", "file": "b"}}},
    {"credentials": {"a.example": {"env": "A", "value": "secret"}}},
    {"credentials": {"a.example": {"env": "A", "basic_user": "me", "header": "B"}}},
]


@pytest.mark.parametrize("config", GOOD + BAD, ids=json.dumps)
def test_the_schema_and_the_program_agree(lab, validator, config):
    file = lab.write(lab.home / "candidate.json", json.dumps(config))
    assert validator.is_valid(config) == (config in GOOD)
    assert lab.cli("config", "--config", file).status == (0 if config in GOOD else 125)


def test_the_example_in_the_manual_is_valid(lab):
    page = (CHECKOUT / "docs/configuration.md").read_text()
    for example in re.findall(r"```jsonc\n(.*?)```", page, re.S):
        lab.cli("config", "--config", lab.write(lab.home / "example.json", example)).ok()
