"""The default image, under plain `docker run`."""
import re
import shutil

import pytest

from lab.bench import CHECKOUT
from lab.process import Terminal
from lab.stand_in import MockEngine

IMAGE = "claude-sandbox"

# A plain container has no way to the lab's hosts, so the model is played inside it.
AGENT_TASK = """
import os, socket, subprocess
from demo.model import Model, bash
from demo.web import Listener

model = Model()
model.script(bash("echo agent-was-here"))
port = Listener(socket.create_server(("127.0.0.1", 0)), model.converse).port
os.environ.update(ANTHROPIC_BASE_URL=f"http://127.0.0.1:{port}", ANTHROPIC_API_KEY="made-up")
subprocess.run(["claude", "--dangerously-skip-permissions", "-p", "Go"], check=True)
assert model.tool_results == ["agent-was-here"], model.tool_results
subprocess.run(["grep", "-r", "", "/var/log/security"])
"""


def docker_run(lab, *words, **options):
    return lab.docker("run", "--rm", "--network=none", *words, **options)


def test_it_has_no_setuid_or_setgid_file(lab):
    search = "find / -xdev -type f -perm /6000; test -f /usr/bin/passwd"
    assert docker_run(lab, "--user=0", "--entrypoint=sh", IMAGE, "-ec", search).ok() == ""


def test_it_has_the_pinned_claude_code_and_the_everyday_tools(lab):
    pinned = re.search(r"CLAUDE_CODE_VERSION=(\S+)", (CHECKOUT / "Dockerfile").read_text())[1]
    script = """cd /tmp
        claude --version
        echo 'int main(void) { return 0; }' >a.c && make -s a && ./a
        python3 -c 'import ensurepip, pip, venv'
        node -e 'process.exit(!process.release.lts || parseInt(process.versions.node) < 24 ? 1 : 0)'
        for each in npm corepack gh uv cmake; do $each --version >/dev/null; done
        which git git-lfs pnpm yarn g++ curl jq less ps rg >/dev/null
        test -z "$(dpkg-query --show | grep -E '^(node|npm)')\""""
    assert docker_run(lab, IMAGE, "bash", "-ec", script).ok() == f"{pinned} (Claude Code)\n"


def test_what_root_installs_with_npm_is_on_the_path(lab):
    """As in a project's Dockerfile. The name is one that corepack provides too."""
    script = """cd /tmp
        echo '{"name": "yarn", "version": "1.0.0", "bin": "a.sh"}' >package.json
        printf '#!/bin/sh\\necho ours' >a.sh
        npm install --silent --global --offline . && yarn"""
    assert docker_run(lab, "--user=0", IMAGE, "bash", "-ec", script).ok() == "ours\n"


OUR_START = ["/bin/sh", "/usr/local/bin/entrypoint.sh"]


@pytest.mark.parametrize("entrypoint, revision, flags, built", [
    (OUR_START, None, [], True),
    (OUR_START, None, ["--image", IMAGE], False),
    (OUR_START, "99", [], False),
    (["/my-own"], None, [], False),
])
def test_the_image_of_an_earlier_release_is_built_again(lab, entrypoint, revision, flags, built):
    labels = {"claude-sandbox.revision": revision} if revision else None
    builds = []
    with MockEngine(lab) as engine:
        engine.route(f".*/images/{IMAGE}/json",
                     lambda request: {"Config": {"Entrypoint": entrypoint, "Labels": labels}})
        engine.route(".*/build", lambda request: builds.append(request) or '{"stream": "done"}\n')
        said = lab.sh("true", *flags).stderr
    assert ("from an earlier release" in said) == bool(builds) == built
    assert engine.created


def test_the_user_is_not_root(lab):
    assert docker_run(lab, IMAGE, "id", "-un").ok() == "claude\n"


def test_with_no_command_it_starts_claude_code(lab):
    name = f"lab-{lab.folder.name}"
    command = ["docker", "run", "--rm", "--network=none", "-it", f"--name={name}", IMAGE]
    try:
        lab.spawn(command, kind=Terminal).expect(r"(?s)Claude.{1,20}Code")
    finally:
        lab.docker("rm", "--force", name)


def test_the_hooks_log_the_agents_commands(lab):
    demo = shutil.copytree(CHECKOUT / "scripts/demo", lab.folder / "demo")
    logs = docker_run(lab, f"--volume={demo}:/opt/demo:ro", "--env=PYTHONPATH=/opt", IMAGE,
                      "python3", "-c", AGENT_TASK).ok()
    assert re.search("^/var/log/security/.*echo agent-was-here", logs, re.MULTILINE)


def test_the_hooks_log_what_is_typed_in_a_shell(lab):
    typed = "echo typed-by-hand\ngrep -r 'typed-by-han[d]' /var/log/security\n"
    logs = docker_run(lab, "-i", IMAGE, "bash", "-i", input=typed).ok()
    assert "/var/log/security/bash_history.log:" in logs
