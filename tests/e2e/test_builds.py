"""A Dockerfile of the user's, under each builder."""
import json
import shutil

import pytest

from demo.web import Response
from lab.other_images import DEBIAN, install_buildx
from lab.stand_in import MockEngine

NEEDS_BUILDKIT = """COPY --chmod=751 note /opt/note
RUN --mount=type=bind,source=note,target=/bound --mount=type=cache,target=/cache cp /bound /opt/copy
"""


@pytest.fixture
def build(lab):
    """Runs a script in the image that some steps make."""
    names = []

    def build(steps, script="true", terminal=False, **network):
        dockerfile = lab.write(lab.home / "Dockerfile", f"FROM {DEBIAN}\n{steps}\n")
        note = lab.write(lab.home / "note", lab.folder.name)
        lab.configure({"image": {"dockerfile": str(dockerfile), "files": [str(note)]},
                       "network": network})
        names.append(json.loads(lab.cli("args", "--json", "--", "x").ok())[-2])
        if terminal:
            return lab.pty("run", "--", "sh", "-c", script).wait(timeout=180)
        return lab.sh(script, timeout=180)

    yield build
    lab.execute([shutil.which("docker"), "rmi", *names])


@pytest.fixture
def buildx(lab):
    install_buildx(lab)


def test_buildkits_syntax_builds(lab, build, buildx):
    lab.env["BUILDX_BUILDER"] = "another-machine"
    result = build(NEEDS_BUILDKIT, "stat -c %a /opt/note; cat /opt/copy")
    assert result.ok() == f"751\n{lab.folder.name}"


def test_without_buildkit_the_error_names_what_to_install(lab, build):
    lab.env["PATH"] = "/none"
    for steps in NEEDS_BUILDKIT.splitlines():
        result = build(steps)
        assert result.status == 125
        assert "install Docker's client and its buildx plugin" in result.stderr
    assert build("COPY note /opt/", "cat /opt/note").ok() == lab.folder.name


def test_a_step_gets_the_proxy_and_nothing_of_the_users(lab, build, buildx):
    agent, proxy = lab.home / "agent", "http://me:hunter2@a.example"
    lab.spawn(["ssh-agent", "-D", "-a", agent]).expect("Agent pid")
    lab.env.update(SSH_AUTH_SOCK=str(agent), TOKEN="hunter2", ftp_proxy=proxy)
    lab.write(lab.home / ".docker/config.json",
              json.dumps({"proxies": {"default": {"ftpProxy": proxy}}}))
    seen = build("ARG TOKEN\nARG ANTHROPIC_API_KEY\nCOPY note /\n"
                 "RUN --mount=type=ssh --mount=type=secret,id=TOKEN "
                 "{ env; cat /run/secrets/*; find /run -type s; } >/seen; true", "cat /seen",
                 proxy="http://proxy.example:3128").ok()
    assert "https_proxy=http://proxy.example:3128" in seen
    assert "hunter2" not in seen and lab.api_key not in seen and "\n/run/" not in seen


def test_a_failed_step_is_shown_as_text(lab, build, buildx):
    result = build(r"RUN --mount=type=tmpfs,target=/t printf 'oo%s \033]52;c;eA==\a' ps; exit 3")
    assert result.status == 125 and "oops" in result.stderr and "\033" not in result.stderr
    assert "cannot build the image" in result.stderr.splitlines()[-1]
    assert "exit code: 3" in result.stderr.splitlines()[-1]


@pytest.fixture(params=["classic", "BuildKit"])
def builder(request, lab):
    if request.param == "BuildKit":
        install_buildx(lab)
    else:
        # With no docker on it; the lab's terminal needs setsid.
        lab.env["PATH"] = str(lab.mkdir(lab.folder / "bin"))
        (lab.folder / "bin/setsid").symlink_to(shutil.which("setsid"))


def test_a_build_names_its_steps_and_shows_its_output_only_on_failure(lab, build, builder):
    noisy, kept = f"RUN seq -f 'noise %g' 3000 # {lab.folder.name}", lab.state / "failed-build.log"
    result = build(noisy)
    assert result.status == 0 and result.stderr.count("RUN seq") == 1
    assert "noise 1" not in result.stderr and not kept.exists()

    result = build(noisy.replace(" #", "; exit 3 #"))
    assert result.status == 125 and f"log is kept in {kept}" in result.stderr
    for text in result.stderr, kept.read_text():
        assert "noise 1\n" in text and "noise 3000\n" in text
    assert kept.stat().st_mode & 0o777 == 0o600


def test_on_a_terminal_a_build_takes_one_line(lab, build, builder):
    shown = build(f"RUN seq 3000 # {lab.folder.name}", terminal=True).ok()
    drawn, _, after = shown.partition("building the image")[2].rpartition("\033[?7h\r\033[K")
    assert "RUN seq" in drawn and drawn.count("\n") == 1 and "RUN seq" not in after


def test_the_counts_of_a_pull_are_left_out_of_a_failed_builds_log(lab):
    counts = [{"status": "Extracting", "id": "a1", "progressDetail": detail}
              for detail in ({"current": 1, "total": 9}, {"current": 1, "units": "s"})]
    messages = [*counts, {"status": "Pull complete", "id": "a1", "progressDetail": {}},
                {"errorDetail": {"message": "no space"}}]
    with MockEngine(lab) as engine:
        engine.route(".*/build", lambda request: "".join(f"{json.dumps(m)}\n" for m in messages))
        result = lab.cli("build")
    assert "a1: Pull complete" in result.stderr and "Extracting" not in result.stderr


@pytest.mark.parametrize("base, builds", [("python:3", 1), ("$SANDBOX_IMAGE", 2)])
def test_our_image_is_built_only_for_a_dockerfile_that_uses_it(lab, base, builds):
    dockerfile = lab.write(lab.home / "Dockerfile", f"FROM {base}\n")
    lab.configure({"image": {"dockerfile": str(dockerfile)}})
    with MockEngine(lab) as engine:
        engine.route(".*/images/.*", lambda request: Response({}, 404))
        engine.route(".*/build", lambda request: '{"stream": "Step 1/1 : RUN made anew"}\n')
        assert lab.sh("true", env={"PATH": "/none"}).stderr.count("made anew") == builds
