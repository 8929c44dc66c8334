"""Whatever breaks, the sandbox ends, the record survives, and the next run clears up."""
import contextlib
import json
import os
import signal
import subprocess

import pytest

from lab import wait_until
from lab.lab import Lab
from lab.other_engines import OtherEngine
from lab.stand_in import Relay


def test_a_killed_supervisor_takes_the_sandbox_with_it(lab):
    box = lab.session()
    box.sh("echo work > kept; /bin/echo acknowledged").ok()
    box.signal(signal.SIGKILL)
    wait_until(lambda: not lab.containers(), "the container's end")
    assert lab.events(type="exec", argv=["/bin/echo", "acknowledged"])
    assert "unsealed" in lab.cli("logs", "--verify").output
    assert lab.sh("cat kept").ok() == "work\n"
    lab.assert_nothing_left()


def test_the_terminal_is_restored_even_after_sigkill(lab):
    run = lab.pty("run", "--", "bash", "-c", "echo ready; read -r _")
    run.expect("ready")
    assert run.modes != run.initial_modes
    run.signal(signal.SIGKILL)
    wait_until(lambda: run.modes == run.initial_modes, "the terminal's modes", timeout=20)


@pytest.mark.parametrize("sign", ["run/*", "run/*/creating", "run/*/link/init", "logs/*"])
def test_the_next_run_clears_up_after_a_kill_at_any_phase(lab, sign):
    run = lab.start("run", "--", "bash", "-c", "touch ran; sleep 100")
    wait_until(lambda: list(lab.state.glob(sign)) or (lab.repo / "ran").exists())
    run.signal(signal.SIGKILL)
    run.wait()
    # The engine may still be making the container when the first of these runs looks.
    wait_until(lambda: lab.sh("true").status == 0 and not lab.containers(), timeout=30)
    lab.assert_nothing_left()
    assert list(lab.state.glob("run/*")) == [m.parent for m in lab.state.glob("run/*/creating")]


def test_a_paused_sandbox_whose_supervisor_died_goes_at_the_next_run(lab):
    box = lab.session()
    lab.docker("pause", lab.containers()[0]).ok()
    box.signal(signal.SIGKILL)
    box.wait()
    lab.sh("true").ok()
    lab.assert_nothing_left()


def test_a_closed_terminal_ends_a_session_of_the_alias(lab):
    master, slave = os.openpty()
    os.fchown(slave, lab.uid, -1)
    run = lab.spawn(["setsid", "--wait", "--ctty", lab.binary, "docker", "run", "--rm", "-it",
                     "claude-sandbox", "bash", "-c", "trap '' HUP; sleep 100"],
                    stdin=slave, stdout=slave, stderr=slave)
    os.close(slave)
    wait_until(lab.sessions)
    lab.await_event(type="exec", argv=["sleep", "100"])
    os.close(master)
    run.wait()
    assert "intact" in lab.cli("logs", "--verify").output
    lab.assert_nothing_left()


def test_a_closed_stdout_ends_the_session(lab):
    result = lab.host(f"set -o pipefail; {lab.binary} run -- yes | head -1")
    assert (result.status, result.stdout) == (141, "y\n")
    assert "Broken pipe" in result.stderr
    lab.assert_nothing_left()


def test_a_reader_that_has_stopped_holds_up_nothing_else(lab):
    reading, writing = os.pipe()
    run = lab.start("run", "--", "yes", stdout=writing, stdin=subprocess.DEVNULL)
    wait_until(lambda: json.loads(lab.cli("ps", "--json").ok()))
    assert lab.cli("shell", "--", "echo", "served").ok() == "served\n"
    os.close(reading)
    os.close(writing)
    assert run.wait().status == 141


def test_a_container_killed_from_outside_is_named(lab):
    box = lab.session()
    lab.docker("kill", lab.containers()[0]).ok()
    result = box.wait()
    assert result.status == 137 and "init was killed" in result.stderr


def assert_ended_cleanly(lab, result, cause):
    assert result.status == 125 and cause in result.stderr, result.stderr
    assert lab.events(type="exec", argv=["touch", "kept"])
    assert "intact" in lab.cli("logs", "--verify").output
    lab.sh("test -e kept").ok()
    lab.assert_nothing_left()
    assert not list(lab.state.glob("run/*"))


def test_an_engine_that_hangs_up_ends_the_session(lab):
    """As in a crash, the container is left running."""
    with Relay(lab):
        box = lab.session()
        box.sh("touch kept").ok()
    result = box.wait()
    # The next run reaches the engine by another address, and has no container to know it by.
    wait_until(lambda: not lab.containers())
    assert_ended_cleanly(lab, result, "engine went away")


def test_an_engine_that_shuts_down_before_it_reports_the_exit_is_named_alike(lab):
    """Docker removes a container while it shuts down, and on a busy disk is gone first."""
    with Relay(lab):
        run = lab.start("run", "--", "bash", "-c", "touch kept; trap 'exec sleep 1000' TERM;"
                                                   "echo ready; sleep 999 & wait")
        run.expect("ready")
        lab.docker("kill", "--signal=TERM", lab.containers()[0]).ok()
        lab.await_event(type="exec", argv=["sleep", "1000"])
    result = run.wait()
    wait_until(lambda: not lab.containers())
    assert_ended_cleanly(lab, result, "engine shut down")


@pytest.mark.parametrize("name, cause", [("rootless-docker", "engine shut down"),
                                         ("rootless-podman", "engine went away")])
def test_an_engine_restart_ends_the_session(bench, name, cause):
    with contextlib.ExitStack() as engines:
        def start_engine():
            return engines.enter_context(contextlib.closing(OtherEngine(bench, name)))

        with contextlib.closing(Lab(start_engine().bench)) as lab:
            box = lab.session()
            box.sh("touch kept").ok()
            engines.close()
            start_engine()
            assert_ended_cleanly(lab, box.wait(), cause)


def test_a_service_that_fills_the_engines_disk_loses_neither_data_nor_work(bench):
    with contextlib.closing(OtherEngine(bench, "rootless-docker", disk_size="8m")) as engine, \
            contextlib.closing(Lab(engine.bench)) as lab:
        def store(text, **more):
            lab.configure({"services": {"db": {"image": "claude-sandbox", "data": ["/data"],
                                               "entrypoint": ["bash", "-c", text], **more}}})
        store("echo rows >/data/table", job=True)
        lab.sh("true").ok()

        store("until [ -e /data/go ]; do sleep 0.05; done; cat /dev/zero >/data/junk")
        box = lab.session()
        (table,) = engine.disk.glob("volumes/*/_data/table")
        table.with_name("go").touch()
        box.expect_stderr("the service db exited with status 1")
        box.sh("touch kept").ok()
        box.finish()
        assert (lab.repo / "kept").exists() and "intact" in lab.cli("logs", "--verify").output
        lab.assert_nothing_left()

        store("cat /data/table", job=True)
        refused = lab.sh("true")
        assert refused.status == 125 and "no space left on device" in refused.stderr
        lab.assert_nothing_left()
        table.with_name("junk").unlink()
        assert lab.sh("sed 1q /run/claude-sandbox/services/db.log").ok() == "rows\n"


def test_a_fork_bomb_meets_the_limit_and_the_session_still_ends(lab):
    run = lab.start("run", "--pids-limit", "60", "--", "python3", "-c",
                    "import os, time\n"
                    "for _ in range(200):\n"
                    "    try: os.fork()\n"
                    "    except OSError: os.write(1, b'full'); break\n"
                    "time.sleep(100)")
    run.expect("full")
    lab.cli("stop", "--now").ok()
    assert run.wait().status == 137
    assert lab.events(type="resource", action="limit")
    lab.assert_nothing_left()


def test_a_flood_of_execs_loses_none(lab):
    lab.sh("for j in 1 2 3 4; do (for i in {1..500}; do /bin/true $j; done) & done; wait").ok()
    assert len(lab.events(type="exec", path="/bin/true")) == 2000


def test_a_dead_session_with_the_id_of_another_users_leaves_that_one_alone(lab):
    theirs = lab.session()
    elsewhere = lab.mkdir(lab.home / "other-state")
    dead = lab.mkdir(elsewhere / "claude-sandbox/run" / lab.sessions()[0])
    lab.sh("true", env={"XDG_STATE_HOME": str(elsewhere)}).ok()
    assert not dead.exists()
    assert theirs.sh("echo alive").ok() == "alive\n" and theirs.finish().status == 0
