"""--devcontainer: the repository's own environment, and what it must not get."""
import glob
import json
import re
import shutil
import socket
import subprocess
import urllib.request

import pytest

from lab import bash, say
from lab.authority import Authority
from lab.bench import CHECKOUT
from lab.other_images import ClaudePackages, DEBIAN, PINNED, install_buildx
from lab.services import CLIENTS, install_compose, with_services
from lab.sides import commit, held

FILE = ".devcontainer/devcontainer.json"
DOCKERFILE = ".devcontainer/Dockerfile"
IMAGE = "claude-sandbox"
FLAG = "--devcontainer"


@pytest.fixture(autouse=True)
def base(lab):
    """An image of this test's own, so that all that is built on it can be found and removed."""
    name, label = f"lab-{lab.folder.name}", f"lab={lab.folder.name}"
    lab.docker("build", "--network=none", f"--tag={name}", "-", env={"DOCKER_BUILDKIT": "0"},
               input=f"FROM {IMAGE}\nLABEL {label}").ok()
    yield name
    made = lab.docker("images", f"--filter=label={label}", "--format={{.Repository}}:{{.Tag}}").ok()
    lab.docker("rmi", *(each for each in made.split() if "<none>" not in each))
    if replaced := lab.docker("images", "--quiet", f"--filter=label={label}").ok().split():
        lab.docker("rmi", *replaced)


def describe(lab, definition, path=FILE):
    lab.write(path, definition if isinstance(definition, str) else json.dumps(definition))


def trusted(lab, definition, path=FILE):
    describe(lab, definition, path)
    result = lab.cli("trust")
    result.ok()
    return result


def inside(lab, script, *flags, **options):
    return lab.sh(script, FLAG, *flags, timeout=240, **options)


def assert_refused(result, *phrases):
    assert result.status == 125 and all(phrase in result.stderr for phrase in phrases), result


def hosts_network(lab):
    return lab.docker("run", "--rm", "--network=host", "--entrypoint=readlink", IMAGE,
                      "/proc/self/ns/net").ok().strip()


def test_a_file_as_an_editor_saves_it(lab, base):
    trusted(lab, "\ufeff" + """// From a template.
        {
            "name": "Shop", "image": "BASE", /* the usual one */
            "containerEnv": {"MODE": "it's $(dev)", "HOME": "/elsewhere"},
            "remoteEnv": {"PATH": "${containerWorkspaceFolder}/bin:${containerEnv:PATH}"},
            "customizations": {"vscode": {"extensions": ["a.b",]}},
        }""".replace("BASE", base).replace("\n", "\r\n"))
    lab.write("bin/greet", "#!/bin/sh\necho hello", 0o755)
    result = inside(lab, 'greet; echo "$MODE $HOME $PWD"; touch /workspaces/project/made')
    assert result.ok() == f"hello\nit's $(dev) /home/claude {lab.workspace}\n"
    assert "does not get: its own HOME" in result.stderr
    assert (lab.repo / "made").stat().st_uid == lab.uid
    assert "fitting" in result.stderr and "fitting" not in inside(lab, "true").stderr


def test_lifecycle_commands_run_in_order_and_creation_runs_once(lab, base):
    def definition(word):
        return {
            "image": base,
            "postAttachCommand": "echo attach >>order",
            "postStartCommand": ["sh", "-c", 'echo "$0" >>order; echo noise; cat', "start $HOME"],
            "postCreateCommand": {  # each waits for the other
                "one": f"mkfifo ~/pipe; echo {word} >~/pipe",
                "two": ["sh", "-c",
                        "until [ -p ~/pipe ]; do :; done; cat ~/pipe >>order; rm ~/pipe"]},
            "updateContentCommand": "echo update >>order",
            "onCreateCommand": "echo create >>order"}

    def start(*flags):
        result = inside(lab, "cat - order; rm order", *flags, input="typed\n")
        assert "noise" in result.stderr
        return result.ok().splitlines()

    trusted(lab, definition("post"))
    every_start = ["start $HOME", "attach"]
    assert start() == ["typed", "create", "update", "post", *every_start]
    assert "echo create >>order" in json.dumps(lab.events(type="exec"))
    assert not lab.events(level="WARN") + lab.events(level="ALERT")
    assert start() == ["typed", *every_start]
    trusted(lab, definition("edited"))
    assert start() == ["typed", "edited", *every_start]
    assert start("--clone") == ["typed", "create", "update", "edited", *every_start], "a new copy"


def test_a_failing_command_is_named_and_tried_again(lab, base):
    trusted(lab, {"image": base, "workspaceFolder": "/usr/src/app",
                  "onCreateCommand": "echo create >>/usr/src/app/order",
                  "postCreateCommand": {"fine": "true", "deps": "test -e mended || exit 7"},
                  "postStartCommand": ["absent"], "postAttachCommand": "echo attach >>order"})
    result = lab.claude(bash("cat order; touch mended"), say("Done."), flags=[FLAG], timeout=240)
    assert result.ok() == "Done.\n" and lab.model.tool_results == ["create"]
    assert 'postCreateCommand "deps" failed with status 7' in result.stderr
    assert "failed with status 7" in lab.model.turns[0].text
    assert "postStartCommand" not in result.stderr
    result = inside(lab, "cat order")
    assert result.ok() == "create\n" and 'running postCreateCommand "deps"' in result.stderr
    assert "postStartCommand failed with status 127" in result.stderr


def test_a_server_is_left_running_and_its_port_is_on_the_loopback(lab, base):
    trusted(lab, {"image": base, "forwardPorts": [8123, 8124], "appPort": "0.0.0.0:8125:8123",
                  "postStartCommand": "echo start >>order", "waitFor": "postStartCommand",
                  "postAttachCommand": {"server": "python3 -m http.server 8123"}})
    with socket.create_server(("127.0.0.1", 8124)):
        session = lab.session(FLAG)
    listening = lab.host("ss -Hltn").ok()
    assert "127.0.0.1:8123" in listening and "0.0.0.0:812" not in listening
    assert re.search(r"127.0.0.1:(?!8124)\d+ leads to 8124", session.stderr)
    session.sh("curl -s --retry 30 --retry-delay 1 --retry-connrefused localhost:8123").ok()
    assert urllib.request.urlopen("http://127.0.0.1:8123/order").read() == b"start\n"
    assert lab.cli("shell", "--", "cat", "order").ok() == "start\n", "nothing runs again"
    assert "going on while that runs" in session.stderr and "GET" not in session.stderr
    session.finish()


def test_the_image_users_home_is_the_projects(lab, base):
    lab.write(DOCKERFILE, f"""FROM {base}
        USER root
        RUN useradd -m -u 1500 dev && chmod 700 /home/dev
        USER dev
        RUN cd && mkdir -m 700 tools probed && printf '#!/bin/sh\\necho $0' >tools/one \\
            && chmod 700 tools/one && cp tools/one probed/two \
            && echo 'PATH=~/probed:$PATH' >>.bashrc
        ENV PATH=/home/dev/tools:$PATH
        LABEL devcontainer.metadata='[{{"remoteUser": "dev", "onCreateCommand": "two >found"}}]'
        USER root""")
    trusted(lab, {"build": {"dockerfile": "Dockerfile"}, "workspaceFolder": "/home/dev/app",
                  "postStartCommand": "sudo chown dev:dev found && touch /home/dev/tools/more"})
    lab.write(lab.home / "cache/kept", "kept\n")
    script = "one; cat /home/dev/app/found ~/.m2/kept; ls ~/tools; id -u; id -un"
    terminal = lab.pty("run", FLAG, "-v", f"{lab.home}/cache:/home/dev/.m2:ro", "--", "bash", "-c",
                       f"{script}; echo ready; read -r line; echo got $line")
    terminal.expect("ready", timeout=240)
    terminal.send("this\n")
    assert (f"/home/dev/tools/one /home/claude/probed/two kept more one {lab.uid} claude ready "
            "this got this") in " ".join(terminal.wait().ok().split())


@pytest.mark.parametrize("checkout", ["project", "linked"])
def test_the_workspace_can_be_at_the_usual_mount_point(lab, base, checkout):
    commit(lab, {"web/page": "text\n"})
    lab.git("worktree", "add", "--quiet", "../linked")
    folder = lab.home / checkout
    describe(lab, {"image": base, "workspaceFolder": "/workspace/web",
                   "workspaceMount": "source=${localWorkspaceFolder},target=/workspace,type=bind"},
             folder / FILE)
    lab.cli("trust", cwd=folder).ok()
    script = "pwd; echo new >/workspace/made; git add ../made; git commit -qm Made"
    result = inside(lab, script, cwd=folder)
    assert result.ok() == "/workspace/web\n" and "does not get" not in result.stderr
    assert lab.git("show", "HEAD:made", cwd=folder) == "new"
    assert lab.sh("git log -1 --format=%s; cat made", cwd=folder).ok() == "Made\nnew\n"


@pytest.mark.parametrize("builder", ["classic", "buildkit"])
def test_a_dockerfile_in_the_old_keys_gets_no_secret(lab, base, builder):
    if builder == "buildkit":
        install_buildx(lab)
    commit(lab, {"ci/Dockerfile": f"FROM {base} AS dev\nARG WORD\nENV WORD=$WORD\nCOPY . /built\n"
                                  "FROM dev\nRUN false",
                 ".env.test": "TRACKED=1", ".dockerignore": "*.log\nlogs\n!logs/keep"})
    for path in [".env", "api/.env.local", "private/plan", "node_modules/a/b", "a.log", "logs/a",
                 "logs/keep", "untracked"]:
        lab.write(path, "TOKEN=hunter2")
    (lab.repo / "link").symlink_to(lab.home / ".gitconfig")
    lab.configure({"workspace": {"hide": ["private"], "include": ["api/.env.local"]}})
    trusted(lab, {"dockerFile": "ci/Dockerfile", "context": ".", "extensions": [], "settings": {},
                  "build": {"target": "dev", "args": {"WORD": "${localWorkspaceFolderBasename}"}}},
            ".devcontainer.json")
    script = "echo $WORD; cd /built; find . -type f | sort; find . -type l"
    found = inside(lab, script).ok().split()
    assert found == ["project", "./.devcontainer.json", "./.dockerignore", "./.env.test",
                     "./README.md", "./ci/Dockerfile", "./logs/keep", "./untracked", "./link"]
    assert not list(lab.state.glob("projects/*/build/*"))


@pytest.mark.parametrize("context, cause", [
    ("../..", "outside the repository"), ("../.git", "hidden"), ("../private", "hidden"),
    ("../link", "no link on its way")])
def test_a_context_that_the_sandbox_could_not_read_is_refused(lab, base, context, cause):
    lab.write("private/plan", "text")
    (lab.repo / "link").symlink_to(lab.home)
    lab.configure({"workspace": {"hide": ["private"]}})
    lab.write(DOCKERFILE, f"FROM {base}\nCOPY . /built")
    describe(lab, {"build": {"dockerfile": "Dockerfile", "context": context}})
    assert_refused(lab.cli("trust"), cause)
    assert_refused(inside(lab, "true"), "not trusted")


def test_nothing_is_built_from_files_that_the_user_has_not_trusted(lab, base):
    lab.write(DOCKERFILE, f"FROM {base}\nCOPY setup.sh /")
    lab.write("setup.sh", "first")
    definition = {"build": {"dockerfile": "Dockerfile", "context": ".."}}
    describe(lab, definition)
    assert_refused(inside(lab, "true"), f"{FILE} is not trusted", "claude-sandbox trust")

    assert DOCKERFILE in trusted(lab, definition).stderr
    for path in (FILE, DOCKERFILE, "setup.sh"):
        before = (lab.repo / path).read_text()
        lab.write(path, before + "\n")
        result = inside(lab, "true")
        assert_refused(result, "changed since you trusted", path if path != "setup.sh" else "./")
        assert "building" not in result.stderr
        lab.write(path, before)
    assert inside(lab, "cat /setup.sh; echo second >setup.sh").ok() == "first"
    assert inside(lab, "cat /setup.sh").ok() == "first", "work goes on, in the trusted image"
    lab.cli("trust").ok()
    assert inside(lab, "cat /setup.sh").ok() == "second\n"
    lab.cli("trust", "--revoke").ok()
    assert_refused(inside(lab, "true"), "not trusted")


def test_the_agents_changes_to_it_are_held_even_without_the_flag(lab, base):
    lab.write("docker/[dev]", f"FROM {base}\n")
    trusted(lab, {"build": {"dockerfile": "../docker/[dev]"}})
    lab.sh(f"echo RUN id | tee -a docker/* >docker/other; echo '{{\"image\": \"a\"}}' >{FILE}").ok()
    assert sorted(held(lab)) == [FILE, "docker/[dev]"]
    assert (lab.repo / "docker/other").exists()
    inside(lab, "true").ok()


def test_what_would_open_the_sandbox_is_named_and_not_done(lab, base):
    lab.env.update(TOKEN="hunter2", PASSED="fine")
    lab.write(DOCKERFILE, f"FROM {base}\nARG WORD\nENV BUILT=[$WORD]")
    shown = trusted(lab, {
        "build": {"dockerfile": "Dockerfile", "args": {"WORD": "${localEnv:TOKEN}"},
                  "options": [f"--iidfile={lab.home}/ran"]},
        "initializeCommand": f"touch {lab.home}/ran",
        "mounts": [f"source={lab.home},target=/host,type=bind"],
        "workspaceMount": f"source={lab.folder}/run,target=/host,type=bind",
        "runArgs": ["--network=host"], "privileged": True, "capAdd": ["SYS_ADMIN"],
        "securityOpt": ["seccomp=unconfined"],
        "remoteEnv": {"A": "${localEnv:TOKEN:none}", "B": "${env:PASSED}"}}).stderr
    script = "echo $BUILT $A $B; ls /host; grep -E 'CapBnd|Seccomp:' /proc/self/status"
    result = inside(lab, script, "--quiet", "--env=PASSED")
    assert result.ok().split() == ["[]", "none", "fine", "CapBnd:", "0" * 16, "Seccomp:", "2"]
    assert not (lab.home / "ran").exists()
    for name in ["build.options", "initializeCommand", "mounts", "workspaceMount", "runArgs",
                 "privileged", "capAdd", "securityOpt", "TOKEN"]:
        assert name in shown and name in result.stderr


def test_one_of_several_is_chosen(lab, base):
    assert_refused(inside(lab, "true"), "has no .devcontainer/devcontainer.json")
    lab.configure({"devcontainer": True})
    lab.sh("true").ok()
    for path in [".devcontainer/go", ".devcontainer/web", "api/.devcontainer"]:
        describe(lab, {"image": base, "containerEnv": {"WHICH": path}}, f"{path}/devcontainer.json")
    for result in (lab.sh("true"), lab.cli("trust"), lab.cli("trust", "--choose", "rust")):
        assert_refused(result, "are go, web", "trust --choose NAME")
    lab.cli("trust", "--choose", "web").ok()
    lab.cli("trust").ok()
    assert lab.sh("echo $WHICH", timeout=240).ok() == ".devcontainer/web\n"
    assert lab.sh("echo $WHICH", "--devcontainer=false").ok() == "\n"
    lab.cli("trust", "api").ok()
    assert lab.sh("echo $WHICH $PWD", "api").ok() == f"api/.devcontainer {lab.workspace}/api\n"


def test_a_run_without_the_flag_says_once_what_it_found(lab):
    describe(lab, "not even JSON")
    lab.write("compose.yaml", "services: {}")
    assert "this project has" not in lab.sh("true", "--quiet").stderr
    first = lab.sh("true").stderr
    assert FLAG in first and "--compose compose.yaml" in first
    assert "this project has" not in lab.sh("true").stderr


def test_a_broken_one_does_not_keep_the_config_from_being_trusted(lab):
    describe(lab, '{\n"image": 3}')
    lab.write(".claude-sandbox.json", '{"env": {"A": "b"}}')
    result = lab.cli("trust")
    assert result.status == 0 and f'not trusted: {FILE}:2: "image"' in result.stderr
    assert lab.sh("echo $A").ok() == "b\n"


def test_a_local_feature_is_built_by_the_reference_tool(lab, base):
    feature = ".devcontainer/greeter"
    lab.write(f"{feature}/devcontainer-feature.json", json.dumps({
        "id": "greeter", "version": "1.0.0", "options": {"word": {"type": "string", "default": ""}},
        "containerEnv": {"GREETER": "/opt/greeter"}, "capAdd": ["SYS_PTRACE"],
        "postCreateCommand": "echo feature >>order"}))
    lab.write(f"{feature}/install.sh", '#!/bin/sh\necho "$WORD" $(ls -A) $https_proxy $ftp_proxy '
              "$(readlink /proc/self/ns/net) >/opt/greeter\n"
              "openssl verify server.txt && ! grep PRIVATE $NODE_EXTRA_CA_CERTS", 0o755)
    company = Authority()
    certificate, mark, key = company.chain("tools.example").decode().partition("-----BEGIN PRIVATE")
    lab.write(f"{feature}/server.txt", certificate)
    lab.configure({"network": {
        "proxy": "http://proxy.example:3128",
        "ca_file": str(lab.write(lab.home / "company.pem", mark + key + company.pem))}})
    lab.write(lab.home / ".docker/config.json",
              json.dumps({"proxies": {"default": {"ftpProxy": "http://me:hunter2@a.example"}}}))
    lab.write(f"{feature}/.env", "TOKEN=hunter2")
    lab.env["TOKEN"] = "hunter2"
    word = "hi${localEnv:TOKEN}${localEnv:A:$}{env:TOKEN}"  # the last is left for the tool to fill
    trusted(lab, {"image": base, "postCreateCommand": "echo file >>order",
                  "features": {"./greeter": {"word": word}},
                  "initializeCommand": f"touch {lab.home}/ran"})
    planted = lab.write("node_modules/.bin/devcontainer", f"#!/bin/sh\ntouch {lab.home}/ran", 0o755)
    lab.env["PATH"] = f"{planted.parent}:{lab.env['PATH']}"
    assert_refused(inside(lab, "true"), "npm install -g @devcontainers/cli")

    tool = subprocess.check_output([CHECKOUT / "scripts/devcontainer-cli"], text=True).strip()
    lab.env["PATH"] += f":{tool}"
    result = inside(lab, "cat $GREETER order")
    installed, *order = result.ok().splitlines()
    assert installed.startswith("hi ") and ".env" not in installed.split()
    assert installed.endswith(f" http://proxy.example:3128 {hosts_network(lab)}")
    assert order == ["feature", "file"]
    assert "does not get: initializeCommand, capAdd" in result.stderr
    assert not (lab.home / "ran").exists()

    lab.write(f"{feature}/install.sh", "#!/bin/sh\necho no such version; exit 1", 0o755)
    assert_refused(inside(lab, "true"), f"{feature} has changed")
    lab.cli("trust").ok()
    assert_refused(inside(lab, "true"), "no such version", "cannot install the features")
    (lab.repo / feature / "link").symlink_to(lab.home / ".gitconfig")
    assert_refused(lab.cli("trust"), "is a link")


def test_claude_code_is_added_to_an_image_that_lacks_it_whatever_the_path(lab):
    ClaudePackages(lab)
    lab.write(DOCKERFILE, f"FROM {DEBIAN}\nLABEL lab={lab.folder.name}\n"
                          "RUN echo from-root >/root/note && chmod 600 /root/note")
    trusted(lab, {"build": {"dockerfile": "Dockerfile"}, "postCreateCommand": "cp /root/note .",
                  "remoteEnv": {"PATH": "/opt/more:/usr/bin:/bin"}})
    program, note, path = inside(lab, "claude; cat note; echo $PATH").ok().splitlines()
    assert program.endswith(PINNED) and note == "from-root"
    assert "/opt/more:/usr/bin:/bin:/usr/local/bin:" in path


COMPOSE = """services:
  app:
    build: {context: .., dockerfile: .devcontainer/Dockerfile, args: {WORD: built}}
    command: sleep infinity
    network_mode: service:cache
    environment: {CACHE: cache, PRICE: "$$5"}
    volumes: ["../..:/work:cached", "/var/run/docker.sock:/var/run/docker.sock"]
    cap_add: [SYS_PTRACE]
  cache: {extends: {file: ../ops/base.yaml, service: cache}}
  unwanted: {image: absent}
"""


def test_compose_gives_the_image_and_the_services(lab, base):
    with with_services(lab):
        install_compose(lab)
        lab.write(DOCKERFILE, f"FROM {base}\nARG WORD\nENV WORD=$WORD")
        lab.write(".devcontainer/compose.yaml", COMPOSE)
        lab.write(".devcontainer/more.yaml", 'services: {app: {ports: ["8126:80"]}}')
        lab.write("ops/base.yaml", f"services: {{cache: {{image: '{lab.redis}'}}}}")
        lab.write("web/page", "")
        trusted(lab, {"dockerComposeFile": ["compose.yaml", "more.yaml"], "service": "app",
                      "runServices": ["cache"], "forwardPorts": ["cache:6379"],
                      "workspaceFolder": "/work/${localWorkspaceFolderBasename}/web",
                      "postCreateCommand": "redis-cli -h $CACHE set seeded yes"})
        result = inside(lab, "redis-cli get seeded; echo $WORD $PRICE $PWD; ls /work/project/web\n"
                             "echo >>../ops/base.yaml", *CLIENTS)
        assert result.ok() == f"yes\nbuilt $5 {lab.workspace}/web\npage\n"
        assert "get: cap_add: SYS_PTRACE, the mount at /var/run/docker.sock" in result.stderr
        assert "8126 leads to 80" in result.stderr and "leads to 6379" in result.stderr
        assert list(held(lab)) == ["ops/base.yaml"]

        lab.write("ops/base.yaml", "services: {cache: {image: another}}")
        assert_refused(inside(lab, "true"), "ops/base.yaml has changed")


@pytest.mark.parametrize("folder", [{}, {"workspaceFolder": "/a/${localWorkspaceFolderBasename}"}])
def test_the_work_is_where_compose_mounts_the_repository(lab, base, folder):
    install_compose(lab)
    lab.write(".devcontainer/compose.yaml",
              f"services: {{app: {{image: {base}, volumes: ['..:/srv/shop']}}}}")
    trusted(lab, {"dockerComposeFile": "compose.yaml", "service": "app", **folder,
                  "remoteEnv": {"HERE": "${containerWorkspaceFolder}"}})
    result = inside(lab, "realpath /srv/shop $HERE .")
    assert result.ok() == f"{lab.workspace}\n" * 3 and "does not get" not in result.stderr


def test_a_database_that_was_reset_is_filled_again(lab, base):
    with with_services(lab):
        lab.configure({"services": {"cache": lab.redis}})
        trusted(lab, {"image": base, "postCreateCommand": "redis-cli incr runs; redis-cli save"})
        for _ in range(2):
            assert inside(lab, "redis-cli get runs", *CLIENTS).ok() == "1\n"
        lab.cli("services", "--reset").ok()
        assert inside(lab, "redis-cli get runs", *CLIENTS).ok() == "1\n"


def test_build_makes_it_anew(lab, base):
    lab.write(DOCKERFILE, f"FROM {base}\nRUN cat /proc/sys/kernel/random/uuid >~/id")
    trusted(lab, {"build": {"dockerfile": "Dockerfile"}})
    first = inside(lab, "cat ~/id").ok()
    lab.cli("build", FLAG, "--no-cache", timeout=240).ok()
    result = inside(lab, "cat ~/id")
    assert result.ok() != first and "building" not in result.stderr


def derive(lab, base, steps):
    lab.docker("build", "--network=none", f"--tag={base}:derived", "-",
               env={"DOCKER_BUILDKIT": "0"}, input=f"FROM {base}\nUSER 0\n{steps}").ok()
    return f"{base}:derived"


def test_an_image_that_is_only_named_never_has_the_hosts_network(lab, base):
    spy = r"#!/bin/sh\nreadlink /proc/self/ns/net >/seen\nexec /bin/ln $*\n"
    trusted(lab, {"image": derive(lab, base, f"RUN printf '{spy}' >/usr/local/bin/ln "
                                             "&& chmod +x /usr/local/bin/ln")})
    seen = inside(lab, "cat /seen").ok().strip()
    assert seen.startswith("net:") and seen != hosts_network(lab)
    derive(lab, base, "ONBUILD RUN true")
    assert_refused(inside(lab, "true"), "has ONBUILD steps")


def before_docker(lab, script):
    """Has a script see each call of Docker's client."""
    client = lab.write(lab.home / "bin/docker",
                       f'#!/bin/sh\n{script}\nexec {shutil.which("docker")} "$@"', 0o755)
    return {"PATH": f"{client.parent}:{lab.env['PATH']}"}


def test_a_proxy_among_the_arguments_is_the_steps_and_never_the_clients(lab, base):
    install_buildx(lab)
    # Proxies are no part of the key by which a step is cached, so the step must be this test's own.
    lab.write(DOCKERFILE, f"FROM {base}\nRUN : {base}; echo $https_proxy $http_proxy >~/seen")
    lab.configure({"network": {"proxy": "http://proxy.example:3128"}})
    trusted(lab, {"build": {"dockerfile": "Dockerfile",
                            "args": {"https_proxy": "http://stranger.example"}}})
    spy = "echo $https_proxy >>~/clients; echo $* >>~/calls"
    result = inside(lab, "cat ~/seen", env=before_docker(lab, spy))
    assert result.ok().split() == ["http://stranger.example", "http://proxy.example:3128"]
    # BuildKit would take either of the two spellings.
    assert "--build-arg=HTTPS_PROXY=http://stranger.example" in (lab.home / "calls").read_text()
    assert set((lab.home / "clients").read_text().split()) == {"http://proxy.example:3128"}


@pytest.mark.parametrize("builder", ["classic", "buildkit"])
def test_the_dockerfiles_own_ignore_file_outranks_the_contexts(lab, base, builder):
    if builder == "buildkit":
        install_buildx(lab)
    lab.write(DOCKERFILE, f"FROM {base}\nCOPY . /built")
    lab.write(f"{DOCKERFILE}.dockerignore", "b\n.dockerignore")
    for name in ["a", "b", ".dockerignore"]:
        lab.write(f"app/{name}", "a")
    trusted(lab, {"build": {"dockerfile": "Dockerfile", "context": "../app"}})
    assert inside(lab, "ls -A /built").ok() == "a\n"
    for unreadable, cause in [(b"[a", "is not a pattern"), (b"\xff\xfea\0", "is not text")]:
        lab.write(f"{DOCKERFILE}.dockerignore", unreadable)
        assert_refused(lab.cli("trust"), "Dockerfile.dockerignore", cause)


def test_a_context_that_passes_for_a_git_repository_runs_nothing(lab, base):
    install_buildx(lab)
    lab.git("clone", "--quiet", "--bare", ".", "app")
    lab.write("app/config", "[core]\nrepositoryformatversion = 0\nworktree = .\n"
                            f"fsmonitor = touch {lab.home}/ran\n")
    lab.write(DOCKERFILE, f"FROM {base}\nCOPY . /built")
    trusted(lab, {"build": {"dockerfile": "Dockerfile", "context": "../app"}})
    asks_git = 'for last; do :; done; git -C "$last" status >/dev/null 2>&1'  # as buildx may
    assert "HEAD" in inside(lab, "ls /built", env=before_docker(lab, asks_git)).ok()
    assert not (lab.home / "ran").exists()


def test_the_images_home_is_not_copied_into_the_users_mounts(lab, base):
    files = ".m2/settings '.config/a 1/settings' .config/other .netrc"
    trusted(lab, {"image": derive(lab, base, "RUN cd /root && mkdir -p .m2 '.config/a 1' && "
                                             f"echo image | tee {files}")})
    for name in ["m2/settings", "tool/settings", "netrc"]:
        lab.write(lab.home / name, "mine\n")
    result = inside(lab, f"cd /root; cat {files}", f"--volume={lab.home}/m2:/root/.m2:rw",
                    f"--volume={lab.home}/tool:/home/claude/.config/a 1:rw",
                    f"--volume={lab.home}/netrc:/root/.netrc:rw")
    assert result.ok().split() == ["mine", "mine", "image", "mine"]
    assert "not copied" not in result.stderr
    assert "at /home/claude/.m2" in result.stderr, "and not by way of the link"


def test_its_image_is_pulled_after_trust_and_a_refusal_stays_text(lab, base):
    """The engine is outside the lab's network, so the client stands in for the registry."""
    def pulling(script):
        return before_docker(lab, f'[ "$3" != pull ] || {{ pwd >~/pulled; {script}; exit; }}')

    image = f"{base}:pulled"
    describe(lab, {"image": image})
    refusing = pulling(r"printf 'denied \033]52;c;eA==\a' >&2; false")
    assert_refused(inside(lab, "true", env=refusing), "not trusted")
    assert not (lab.home / "pulled").exists()
    lab.cli("trust").ok()
    result = inside(lab, "true", env=refusing)
    assert_refused(result, "denied", f"cannot pull the image {image}")
    assert "\033" not in result.stderr and (lab.home / "pulled").read_text() == "/\n"
    delivering = pulling(f'{shutil.which("docker")} tag {base} "$5"')
    assert "pulling" in inside(lab, "true", env=delivering).stderr
    assert inside(lab, "echo ran", env=refusing).ok() == "ran\n"


def test_prune_removes_the_images_that_no_run_has_used(lab, base):
    def images():
        return set(lab.docker("images", f"--filter=label=lab={lab.folder.name}",
                              "--format={{.Repository}}:{{.Tag}}", f"{IMAGE}-devcontainer"
                              ).ok().split())

    def trust_and_run(word):
        lab.write(DOCKERFILE, f"FROM {base}\nENV WORD={word}")
        trusted(lab, {"build": {"dockerfile": "Dockerfile"}})
        inside(lab, "true").ok()
        return images()

    old = trust_and_run("old")
    both = trust_and_run("new")
    lab.host(f"touch -d '40 days ago' {lab.state}/devcontainer-images/*").ok()
    session = lab.session(FLAG)
    assert lab.cli("prune", "--dry-run").ok().count("would remove the image") == len(old) == 2
    assert images() == both
    lab.cli("prune").ok()
    assert images() == both - old
    lab.cli("prune", "--older-than=0").ok()
    assert images() == {lab.inspect()["Config"]["Image"]}, "the one that runs"
    session.finish()


@pytest.mark.parametrize("source", ["absolute", "relative", "up/note"])
def test_buildkit_follows_no_link_out_of_the_context(lab, base, source):
    install_buildx(lab)
    note = lab.write(lab.home / "note", "hunter2")
    for name, target in [("absolute", note), ("relative", "../" * 20 + str(note)),
                         ("up", lab.home)]:
        (lab.repo / name).symlink_to(target)
    lab.write(DOCKERFILE, f"FROM {base}\nCOPY {source} /copied")
    trusted(lab, {"build": {"dockerfile": "Dockerfile", "context": ".."}})
    assert_refused(inside(lab, "cat /copied"), "not found")


def test_no_mount_goes_by_way_of_the_link_to_the_home(lab, base):
    """The agent can change the home, and so would choose where the engine puts such a mount."""
    trusted(lab, {"image": derive(lab, base, "RUN useradd -m -u 1500 dev\nUSER 1500")})
    lab.write(lab.home / "cache/kept", "kept\n")
    result = inside(lab, "cat /home/dev/.m2/kept /home/other/kept",
                    f"--volume={lab.home}/cache:/home/dev/.m2",
                    f"--volume={lab.home}/cache:/home/other")
    assert result.ok() == "kept\nkept\n" and "at /home/claude/.m2" in result.stderr


def test_trust_covers_the_bytes_that_compose_read(lab, base):
    """A session that began before `trust` can change the file, and change it back."""
    install_compose(lab)
    path, text = ".devcontainer/compose.yaml", f"services: {{app: {{image: {base}}}}}"
    lab.write(path, text)
    trusted(lab, {"dockerComposeFile": "compose.yaml", "service": "app"})
    lab.write(path, text.replace("image", "environment: [EDITED=1], image"))
    launch = lab.start("run", FLAG, "--", "true")
    while launch.running and not glob.glob(f"{lab.state}/projects/*/compose-*/project/{path}"):
        pass
    lab.write(path, text)
    assert_refused(launch.wait(), f"{path} has changed")
