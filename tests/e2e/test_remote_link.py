"""What the link to an engine elsewhere may cost the user's machine, and life while it is down."""
import os
import signal
from pathlib import Path

import pytest

from lab import Response, wait_until
from lab.process import kill_and_wait
from lab.remote_engine import ACCOUNT, RemoteEngine
from lab.stand_in import MockEngine, StalledEngine
from test_transport import processes_of

pytestmark = pytest.mark.skipif("LAB_ENGINE" in os.environ, reason="each chooses its own engine")


def links(lab):
    return [event["action"] for event in lab.events(type="session") if "link" in event["action"]]


def bridge_of(lab):
    (bridge,) = (pid for pid, name in processes_of(lab).items() if name == "engine-bridge")
    return bridge


def test_the_links_processes_are_out_of_reach_and_hold_little(lab):
    remote = RemoteEngine(lab, "ssh")
    remote.sh(f"cd /home/{ACCOUNT}; mkdir -p .ssh; echo 'yes | head -c 200000 >&2' >.ssh/rc").ok()
    lab.last.callback(remote.sh, f"rm /home/{ACCOUNT}/.ssh/rc")
    session = lab.session()

    assert not list((lab.folder / "run").iterdir())
    assert list(lab.state.glob("bridges/*/docker.sock"))
    sizes = []
    for fd in Path(f"/proc/{bridge_of(lab)}/fd").iterdir():
        try:
            sizes += [fd.stat().st_size] * ("complaints" in os.readlink(fd))
        except FileNotFoundError:
            continue
    assert 0 < max(sizes) <= 16384

    (supervisor,) = lab.supervisors()
    children = Path(f"/proc/{supervisor}/task/{supervisor}/children").read_text()
    (mux,) = (pid for pid in children.split()
              if Path(f"/proc/{pid}/cmdline").read_bytes().endswith(b"\0mux\0"))
    assert os.readlink(f"/proc/{mux}/ns/net") != os.readlink(f"/proc/{supervisor}/ns/net")
    assert "labpkg" in session.sh("curl -fsS https://pypi.org/simple/labpkg/").ok()
    session.finish().ok()


def test_a_redial_that_fails_says_why_and_a_pause_waits_for_the_link(lab):
    remote = RemoteEngine(lab, "ssh")
    session = lab.session()
    key = lab.home / ".ssh/id_ed25519"

    def drop():
        key.rename(lab.home / "away")
        remote.reset()
        wait_until(lambda: links(lab)[-1:] == ["link-down"])

    def mend():
        (lab.home / "away").rename(key)
        wait_until(lambda: links(lab)[-1] == "link-up")

    drop()
    session.expect_stderr("still down.*Permission denied.*ssh-add")
    pause = lab.start("pause")
    # So many redials outlast the wait for init's consent, after which the engine would be asked.
    wait_until(lambda: not session.running or remote.refusals() >= 9)
    mend()
    lab.await_event(type="session", action="pause")
    pause.wait()

    drop()
    assert "the link to the engine is down" in lab.cli("resume").stderr
    mend()
    lab.cli("resume").ok()
    assert session.sh("/bin/echo back").ok() == "back\n"
    session.finish().ok()


def test_a_killed_bridge_ends_the_session_and_the_next_run_clears_up(lab):
    RemoteEngine(lab, "tls")
    session = lab.session()
    session.sh("echo work >kept").ok()
    os.kill(bridge_of(lab), signal.SIGKILL)
    result = session.wait()
    assert result.status == 125 and "the connection to the engine was killed" in result.stderr
    assert lab.sh("cat kept").ok() == "work\n"
    wait_until(lambda: not lab.containers(), "the containers' end")


@pytest.mark.parametrize("call", ["create.name=claude-sandbox-sidecar", "attach"])
def test_ctrl_c_ends_a_launch_whose_call_gets_no_answer(lab, call):
    RemoteEngine(lab, "mounted")
    lab.configure({"engine": {"stream": "always"}})
    with StalledEngine(lab, call) as engine:
        run = lab.start("run", "--", "true")
        wait_until(lambda: engine.stalled)
        run.signal(signal.SIGINT)
        assert run.wait().status == 130
        # Its folder is the next run's note to look for a container that was made unseen.
        assert bool(list(lab.state.glob("run/*"))) == (call != "attach")
        engine.release(refuse=True)


def test_ctrl_c_during_the_last_fetch_is_no_success_and_loses_nothing(lab):
    remote = RemoteEngine(lab, "tls")
    run = lab.start("run", "--", "sh", "-c", "echo up; read -r _; head -c 3M /dev/urandom >large")
    run.expect("up")
    remote.shape(rate_mbit=1)
    run.send("\n")
    run.expect_stderr("fetching files")
    run.signal(signal.SIGINT)
    result = run.wait()
    assert result.status == 125 and "still on their way" in result.stderr
    remote.shape()
    assert lab.sh("stat -c %s large").ok() == f"{3 << 20}\n"


def test_a_run_on_one_engine_does_not_forget_what_is_left_on_another(lab):
    RemoteEngine(lab, "tls")
    session = lab.session()
    lab.cli("pause").ok()
    (supervisor,) = lab.supervisors()
    kill_and_wait(supervisor)
    session.wait()
    (left,) = (lab.state / "run").iterdir()

    host = lab.env["DOCKER_HOST"]
    with MockEngine(lab) as other:
        other.route("/v1.52/containers/json", lambda request: Response("[]"))
        assert other.END in lab.sh("true").stderr
    lab.env["DOCKER_HOST"] = host
    assert left.exists()
    lab.sh("true").ok()
    assert not left.exists()
    lab.assert_nothing_left()
