"""The core of the product on each engine, all real. An engine that does not start fails.

LAB_ENGINE_PATH names a folder with another build of `dockerd` or `podman`. For another rootful
Docker, set DOCKER_HOST and choose `-k usual`. The engines' images are kept in
/var/tmp/claude-sandbox-lab.
"""
import contextlib
import re
import signal

import pytest

from lab import bash, wait_until
from lab.images import Registry
from lab.lab import Lab
from lab.other_engines import COMMANDS, ENGINE_SECRET, OtherEngine
from lab.other_images import ClaudePackages, Images, PINNED, PROCESSOR, alpine
from lab.sides import kill

REGISTRY = "localhost:5000"
USUAL = "usual"  # the engine of all other tests: rootful Docker, unless DOCKER_HOST says otherwise


@pytest.fixture(scope="module")
def engine(request, bench):
    """Its name, and a bench that has it."""
    if request.param == USUAL:
        yield USUAL, bench
        return
    with contextlib.closing(OtherEngine(bench, request.param)) as other:
        yield request.param, other.bench


def pytest_generate_tests(metafunc):
    # One engine of each make pulls. The usual one is outside the lab's network.
    names = [*COMMANDS, USUAL][:2 if "pulled" in metafunc.function.__name__ else None]
    metafunc.parametrize("engine", names, indirect=True, scope="module")


@pytest.fixture
def rootless(engine):
    return engine[0].startswith("rootless")


@pytest.fixture
def lab(engine):
    with contextlib.closing(Lab(engine[1])) as lab:
        yield lab


def test_streams_status_and_ownership(lab, rootless):
    result = lab.sh("cat; id -u; echo err >&2; touch new; exit 3", "-q", input="typed\n")
    assert (result.status, result.stdout) == (3, f"typed\n{0 if rootless else lab.uid}\n")
    assert result.stderr.endswith("err\n")
    assert (lab.repo / "new").stat().st_uid == lab.uid
    assert not lab.containers(), "its name must be free again at once"
    lab.assert_nothing_left()


def test_the_protections_hold(lab):
    url = lab.add_remote()
    session = lab.session("--push", "deny")
    assert session.sh("grep -E '^(CapBnd|NoNewPrivs|Seccomp):' /proc/self/status").ok().split() \
        == ["CapBnd:", "0" * 16, "NoNewPrivs:", "1", "Seccomp:", "2"]
    for path in ("/usr/new", "/run/new", "/run/claude-sandbox/new",
                 "$(grep ^/ .git/objects/info/alternates)/new"):
        assert "Read-only file system" in session.sh(f"touch {path}").stderr, path
    session.sh("mkdir -p .git/hooks; touch .git/hooks/pre-commit; echo x > .envrc; echo x > work;"
               "git add work; git commit -qm Work").ok()
    assert session.sh("cat /usr/bin/true >/tmp/t; chmod +x /tmp/t; /tmp/t").status == 126
    assert session.sh("ls /proc/1/fd/0").status != 0

    assert "labpkg" in session.sh("curl -fsS https://pypi.org/simple/labpkg/").ok()
    for target in ("stranger.example", lab.stranger.address):
        assert session.sh(f"curl -sS -m 10 http://{target}").status != 0
    lab.stranger.assert_untouched()
    environment = session.sh("env").ok()
    assert lab.api_key not in environment and ENGINE_SECRET not in environment
    assert "refs/heads/main" in session.sh(f"git ls-remote {url}").ok()
    assert session.sh("git push origin HEAD:topic").status != 0
    session.finish().ok()
    assert lab.git("show", "@:work") == "x" and lab.git("status", "--short") == ""
    assert not (lab.repo / ".git/hooks/pre-commit").exists()
    assert lab.events(type="exec", argv=["curl", "-fsS", "https://pypi.org/simple/labpkg/"])


def test_a_limit_is_applied_or_said_to_be_missing(lab, rootless):
    """Rootless engines can limit nothing on cgroup v1, and little without systemd."""
    result = lab.sh("cat /sys/fs/cgroup/{pids/,}pids.max", "--pids-limit", "77")
    if rootless and result.status == 125:
        assert "cannot enforce limits.pids" in result.stderr
        assert "cannot limit memory, CPUs, processes" in lab.sh("true").stderr
    else:
        assert result.stdout == "77\n"


def test_claude_code_works_and_as_root_needs_is_sandbox(lab, rootless):
    lab.claude(bash("git commit --allow-empty -m Hello")).ok()
    assert lab.git("log", "-1", "--format=%s") == "Hello"
    assert lab.events(type="tool")
    if rootless:
        assert "root" in lab.claude(flags=["-q", "-e", "IS_SANDBOX="]).stderr


def test_a_terminal_has_its_size_and_passes_every_key(lab):
    terminal = lab.pty("run", "--", "bash", "-c",
                       "echo ready; read -r line; stty size; printf '%q\\n' \"$line\"")
    terminal.expect("ready")
    terminal.send("a\x10b\r")
    terminal.expect(r"24 80\s+\$'a\\020b'")
    assert terminal.wait().status == 0


def test_a_pause_freezes_the_sandbox_or_else_stops_it(lab, rootless):
    """Rootless engines have no freezer on cgroup v1."""
    lab.configure({"monitor": {"on_warn": "pause"}})
    session = lab.session()
    session.begin("getent hosts stranger.example; sleep 60")

    def frozen():
        return any(lab.inspect(each).get("State", {}).get("Paused") for each in lab.containers())
    wait_until(lambda: not session.running or frozen())
    assert session.running or rootless
    if session.running:
        lab.cli("stop").ok()
    else:
        assert session.wait().status == 123
    lab.assert_nothing_left()


def test_the_container_ends_with_its_supervisor(lab):
    session = lab.session()
    session.signal(signal.SIGKILL)
    wait_until(lambda: not lab.containers(), "the container's end")


def test_the_alias_detaches_and_docker_manages_the_result(lab):
    container = lab.cli("docker", "run", "-d", "claude-sandbox", "sh", "-c",
                        "trap 'exit 7' TERM; echo up; sleep 60 & wait").ok().strip()
    wait_until(lambda: lab.cli("docker", "logs", container).ok() == "up\n")
    lab.cli("docker", "stop", container).ok()
    assert lab.await_event(type="session", action="end")["status"] == 7
    lab.cli("docker", "start", container).ok()
    assert lab.cli("docker", "exec", container, "id", "-u").ok().strip().isdigit()
    assert lab.events(type="exec", argv=["id", "-u"])
    lab.cli("docker", "stop", "-t", "1", container).ok()
    lab.cli("docker", "rm", container).ok()


@pytest.mark.parametrize("flags", [[], ["--as-root"]])
def test_the_alias_writes_to_a_mount_as_the_user_and_has_a_home(lab, flags):
    script = "mkdir -p ~/a /run/a && touch /src/new && id -un && grep CapBnd /proc/self/status"
    seen = lab.cli("docker", "run", "--rm", *flags, "-v", ".:/src", "claude-sandbox", "sh", "-c",
                   script).ok().split()
    assert int(seen[2], 16).bit_count() == (5 if flags else 0)
    assert (lab.repo / "new").stat().st_uid == lab.uid


def test_the_alias_keeps_a_home_and_writes_to_a_volume_beside_a_mount(lab):
    name = f"lab-{lab.folder.name}"
    try:
        lab.cli("docker", "run", "--name", name, "-v", ".:/src", "-v", f"{name}:/opt",
                "claude-sandbox", "sh", "-ec",
                "for each in /src /opt ~; do echo line >>$each/new; done; cat /opt/new ~/new").ok()
        assert lab.cli("docker", "start", "-a", name).ok().split() == ["line"] * 4
    finally:
        lab.cli("docker", "rm", "-f", name)
        lab.docker("volume", "rm", name)


@pytest.mark.parametrize("path", ["/usr/local/bin:/usr/bin", "/nonexistent"],
                         ids=["with docker", "without docker"])
def test_a_missing_image_is_pulled(lab, path):
    image = f"{REGISTRY}/probe"
    lab.serve("localhost", Registry(), address="127.0.0.1", port=5000, tls=True)
    lab.docker("rmi", image)
    run = ["docker", "run", "--rm"]
    assert "has no image" in lab.cli(*run, "--pull=never", image, env={"PATH": path}).stderr
    first, second = (lab.cli(*run, image, env={"PATH": path}) for _ in range(2))
    assert first.ok() == second.ok() == "[/probe] 0:0 in / says pulled\n"
    assert "complete" in first.stderr and "pulling" not in second.stderr
    missing = lab.cli(*run, f"{REGISTRY}/other", env={"PATH": path})
    assert missing.status == 125 and "cannot pull" in missing.stderr


def test_a_service_shares_the_loopback_keeps_its_data_and_ends(lab):
    lab.write("seed", "seeded\n")
    script = ("cat /seed >>/data/log; cat /data/log; : <>/dev/tcp/127.0.0.53/53 && touch /up;"
              "exec sleep infinity")
    lab.configure({"services": {"one": {
        "image": "claude-sandbox", "user": "0", "entrypoint": ["bash", "-c", script],
        "healthcheck": ["ls", "/up"], "files": ["seed:/seed"], "data": ["/data"]}}})
    session = lab.session()
    kill(lab, session)
    assert lab.sh("cat /run/claude-sandbox/services/one.log").ok() == "seeded\nseeded\n"
    assert not lab.containers()
    assert "removed the data of one" in lab.cli("services", "--reset").ok()

    waiting = {"image": "claude-sandbox", "entrypoint": "sleep infinity", "port": 7000}
    failing = {"image": "claude-sandbox", "entrypoint": "ls /x", "port": 7001}
    lab.configure({"services": {"one": waiting, "two": failing}})
    assert "the service two exited with status 2" in lab.sh("true").stderr
    assert not lab.containers()


def test_a_services_image_is_pulled(lab):
    lab.serve("localhost", Registry(), address="127.0.0.1", port=5000, tls=True)
    lab.docker("rmi", f"{REGISTRY}/probe")
    lab.configure({"services": {"one": {"image": f"{REGISTRY}/probe", "job": True}}})
    assert "says pulled" in lab.sh("cat /run/claude-sandbox/services/one.log").ok()


def test_the_image_of_a_run_is_pulled(lab):
    image = f"{REGISTRY}/probe"
    lab.serve("localhost", Registry(), address="127.0.0.1", port=5000, tls=True)
    lab.docker("rmi", image)
    assert lab.cli("run", "--image", image, "--", "/probe").ok().endswith("says pulled\n")
    missing = lab.cli("run", "--image", f"{REGISTRY}/other")
    assert missing.status == 125 and "cannot pull" in missing.stderr


def test_claude_code_comes_into_an_image_that_a_dockerfile_makes(lab):
    ClaudePackages(lab)
    with contextlib.closing(Images(lab)) as images:
        dockerfile = lab.write(lab.home / "Dockerfile", "ARG SANDBOX_IMAGE\nFROM $SANDBOX_IMAGE\n"
                               f"ENV MADE={lab.folder.name}\n")
        lab.configure({"image": {"name": images.of(alpine()), "dockerfile": str(dockerfile)},
                       "network": {"ca_file": str(lab.ca_file)}})
        result = lab.cli("run", "--", "sh", "-c", "echo $MADE; claude")
        lab.docker("rmi", *re.findall(r"claude-sandbox-project:\w+", result.stderr)[:1])
    assert result.ok() == f"{lab.folder.name}\n{PROCESSOR}-musl {PINNED}\n"


# Last: Docker visits the network namespace of a step that has none, and the lab's rootless engine
# may not go back to the lab's. From then on some of its threads reach no registry.
def test_a_dev_container_is_built_and_then_fitted_with_no_network(lab):
    spy = (b"#!/bin/busybox ash\n"
           b"[ -e /seen ] || sed -n 's/:.*//p' /proc/net/dev >/seen\n"
           b'exec /bin/busybox ash "$@"\n')
    with contextlib.closing(Images(lab)) as images:
        base = images.of({**alpine(), "bin/sh": spy, "etc/passwd": b"root:x:0:0::/root:/bin/sh\n"})
        lab.write(".devcontainer/Dockerfile", f"FROM {base}\nCOPY . /built")
        lab.write(".devcontainer/devcontainer.json", '{"dockerFile": "Dockerfile"}')
        lab.cli("trust").ok()
        result = lab.cli("run", "--devcontainer", "--", "sh", "-c", "ls -A /built; cat /seen")
        lab.cli("prune", "--older-than=0").ok()
    assert result.ok().split() == ["Dockerfile", "devcontainer.json", "lo"]
