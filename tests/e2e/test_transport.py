"""Reaching an engine over ssh and TLS, and finding out which path an engine gets."""
import contextlib
import os
import re
import socket
from pathlib import Path

import pytest

from demo.web import Listener, WebApp
from lab.authority import Authority
from lab.images import Registry
from lab.link import ENGINE_ADDRESS, LAB_ADDRESS
from lab.process import Terminal, is_alive, kill_and_wait, wait_until
from lab.remote_engine import HOST, TLS_PORT, RemoteEngine
from lab.stand_in import Relay

pytestmark = pytest.mark.skipif("LAB_ENGINE" in os.environ, reason="each chooses its own engine")


def processes_of(lab):
    """The names of those that have this lab's home, by id."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"HOME={lab.home}\0".encode() in (folder / "environ").read_bytes():
                found[int(folder.name)] = (folder / "comm").read_text().strip()
    return {pid: name for pid, name in found.items() if is_alive(pid)}


def assert_no_trace(lab):
    wait_until(lambda: not processes_of(lab), lambda: f"the end of {processes_of(lab)}")
    assert not [*(lab.folder / "run").iterdir(), *lab.state.glob("bridges/*")]


def reach(lab, *flags, **options):
    """A command that only asks the engine something."""
    return lab.cli("docker", *flags, "exec", "absent", "true", **options)


def assert_reached(result):
    assert result.status == 1 and "No such container" in result.stderr, result


def assert_refused(result, *parts):
    assert result.status == 125 and all(part in result.stderr for part in parts), result


def configure_ssh(lab, text):
    lab.write(lab.home / ".ssh/config", text + "\n" + (lab.home / ".ssh/config").read_text())


@pytest.mark.parametrize("via", ["ssh", "tls"])
def test_an_image_is_pulled_built_on_and_run_there(lab, via):
    remote = RemoteEngine(lab, via)
    registry = WebApp()
    registry.route("", Registry())
    with contextlib.closing(Listener(socket.create_server((LAB_ADDRESS, 0)),
                                     registry.converse)) as listener:
        image = f"{LAB_ADDRESS}:{listener.port}/probe"
        pulled = lab.cli("docker", "run", "--rm", image)
        remote.engine.call("DELETE", f"/images/{image}", force=1)
    assert pulled.ok() == "[/probe] 0:0 in / says pulled\n"

    steps = f"ARG SANDBOX_IMAGE\nFROM $SANDBOX_IMAGE\nENV MADE={lab.folder.name}\n"
    lab.configure({"image": {"dockerfile": str(lab.write(lab.home / "Dockerfile", steps))}})
    built = lab.sh("echo $MADE; cat", input="to the end\n")
    for name in re.findall(r"claude-sandbox-project:\w+", built.stderr)[:1]:
        remote.engine.call("DELETE", f"/images/{name}", force=1)
    assert built.ok() == f"{lab.folder.name}\nto the end\n"
    assert remote.sign_ins() == (2 if via == "ssh" else 0)
    lab.assert_nothing_left()
    assert_no_trace(lab)


def test_contexts_and_the_clis_flags_name_an_engine_too(lab):
    remote = RemoteEngine(lab, "tls")
    RemoteEngine(lab, "ssh")
    del lab.env["DOCKER_HOST"]
    ca, cert, key = (remote.certificates / f"{name}.pem" for name in ("ca", "cert", "key"))
    lab.docker("context", "create", "secure", "--docker",
               f"host={remote.host},ca={ca},cert={cert},key={key}").ok()
    lab.docker("context", "create", "careless", "--docker",
               f"host={remote.host},skip-tls-verify=true,cert={cert},key={key}").ok()
    lab.docker("context", "create", "gpu", "--docker", "host=ssh://gpu").ok()
    assert_reached(reach(lab, "--context", "secure"))
    assert_reached(reach(lab, env={"DOCKER_CONTEXT": "gpu"}))
    assert_reached(reach(lab, "-H", "ssh://gpu:22/run/lab/socket"))
    assert_refused(reach(lab, "-H", "ssh://gpu/run/none.sock"), "/run/none.sock", "ssh says")
    assert_reached(reach(lab, "-H", remote.host, "--tlsverify", f"--tlscacert={ca}",
                         f"--tlscert={cert}", f"--tlskey={key}"))
    assert_refused(lab.sh("true", env={"DOCKER_CONTEXT": "careless"}), "no verified TLS")


def test_the_socket_of_a_long_state_folder_is_mounted_in_no_sandbox(lab):
    runtime, long = lab.folder / "run", {"XDG_STATE_HOME": str(lab.home / ("long" * 20))}
    assert_refused(lab.sh("true", "-v", f"{runtime}:/mnt:ro", env=long), "your remote engines")
    lab.sh("true", "-v", f"{lab.mkdir(runtime / 'pulse')}:/mnt:ro", env=long).ok()
    lab.sh("true", "-v", f"{runtime}:/mnt:ro").ok()
    RemoteEngine(lab, "ssh")
    assert_reached(reach(lab, env=long))
    assert (runtime / "claude-sandbox").is_dir()
    assert_refused(reach(lab, env={**long, "XDG_RUNTIME_DIR": None}), "set XDG_RUNTIME_DIR")


def test_ssh_is_not_taken_from_a_mount_that_is_named_by_a_link(lab):
    RemoteEngine(lab, "ssh")
    planted = lab.write(lab.home / "tools/ssh", f"#!/bin/sh\ntouch {lab.home}/ran\n", 0o755)
    (lab.home / "link").symlink_to("tools")
    lab.sh("true", "-v", f"{lab.home}/link:/tools",
           env={"PATH": f"{planted.parent}:{lab.env['PATH']}"})
    assert not (lab.home / "ran").exists()
    lab.sh("true", env={"PATH": f"{planted.parent}:{lab.env['PATH']}"})
    assert (lab.home / "ran").exists()


@pytest.mark.parametrize("by_link", [False, True])
def test_prune_takes_ssh_from_no_project_wherever_it_is_run(lab, by_link):
    remote = RemoteEngine(lab, "ssh")
    lab.sh("echo new >file").ok()
    planted = lab.write(".venv/bin/ssh", f"#!/bin/sh\ntouch {lab.home}/ran\n", 0o755)
    link = lab.mkdir(lab.home / "links") / "ssh"
    link.symlink_to(planted)
    lab.cli("prune", "--older-than", "0", cwd=lab.home,
            env={"PATH": f"{(link if by_link else planted).parent}:{lab.env['PATH']}"}).ok()
    assert not (lab.home / "ran").exists() and remote.sign_ins() > 1


def test_a_folder_in_which_the_user_only_stands_stays_on_path(lab):
    RemoteEngine(lab, "ssh")
    own = lab.write(lab.home / "bin/ssh", f"#!/bin/sh\ntouch {lab.home}/ran\n", 0o755)
    lab.cli("services", cwd=own.parent, env={"PATH": f"{own.parent}:{lab.env['PATH']}"})
    assert (lab.home / "ran").exists()


def test_what_is_wrong_with_tls_is_named(lab):
    remote = RemoteEngine(lab, "tls")
    authority = remote.machine.authority
    assert_refused(reach(lab, "-H", f"tcp://{ENGINE_ADDRESS}:{TLS_PORT}"), "address mismatch")
    lab.bench.hosts.write_text(lab.bench.hosts.read_text() + f"{ENGINE_ADDRESS} other.example\n")
    assert_refused(reach(lab, "-H", "tcp://other.example"), "hostname mismatch")
    assert_refused(reach(lab, "-H", f"tcp://{HOST}:1"), "refused", "listens")
    assert_refused(reach(lab, env={"DOCKER_CERT_PATH": str(lab.home)}), "ca.pem", "No such file")
    assert_refused(lab.sh("true", env={"DOCKER_TLS_VERIFY": None, "DOCKER_TLS": "1"}),
                   "no verified TLS")
    assert_refused(lab.sh("true", env={"DOCKER_TLS_VERIFY": None, "DOCKER_HOST": "docker:2375"}),
                   "tcp://docker:2376")
    for signer, expired in (authority, True), (Authority(), False):
        remote.write_client_certificate(signer, expired)
        assert_refused(reach(lab), remote.host, "cert.pem")
    remote.write_client_certificate(authority)
    assert_reached(reach(lab))
    lab.write(remote.certificates / "ca.pem", Authority().pem)
    assert_refused(reach(lab), "not to be trusted", "ca.pem")
    assert_no_trace(lab)


def test_what_is_wrong_with_ssh_is_said_in_its_words(lab):
    remote = RemoteEngine(lab, "ssh")
    assert_refused(reach(lab, "-H", f"ssh://nobody@{HOST}"), "Permission denied (publickey)")
    assert_refused(reach(lab, "-H", f"ssh://{ENGINE_ADDRESS}"), "Host key verification failed")
    assert_refused(lab.sh("true", env={"DOCKER_HOST": "ssh://-V"}), "starts with a dash")
    assert_refused(reach(lab, env={"PATH": str(lab.repo), "DOCKER_HOST": "ssh://gpu:1"}), "refused")
    with remote.without("docker"):
        assert_refused(reach(lab), "docker: ", "`docker version` must work")
    assert_no_trace(lab)


def test_ssh_asks_once_is_lent_nothing_and_is_not_the_projects(lab):
    remote = RemoteEngine(lab, "ssh")
    lab.host("ssh-keygen -qp -N 'made up' -f ~/.ssh/id_ed25519").ok()
    configure_ssh(lab, f"LocalForward {lab.home}/forwarded /run/docker.sock\nForwardAgent yes\n"
                       "RemoteForward /tmp/forwarded localhost:1\nRequestTTY force\n"
                       "RemoteCommand tmux")
    planted = lab.write(".venv/bin/ssh", f"#!/bin/sh\ntouch {lab.home}/ran\n", 0o755)
    env = {"PATH": f"{planted.parent}:{lab.env['PATH']}", "TERM": "xterm"}
    screen = lab.spawn([lab.binary, "run", lab.repo, "--", "bash", "-c", "echo in$((1+1)); read"],
                       kind=Terminal, env=env, cwd=lab.home)
    screen.expect("Enter passphrase")
    screen.send("made up\r")
    screen.expect("in2")
    assert not (lab.home / "forwarded").exists() and remote.sh("ls /tmp").ok() == ""
    screen.send("\r")
    assert screen.wait().status == 0 and screen.stdout.count("passphrase") == 1
    assert remote.sign_ins() == 1
    assert_refused(reach(lab, env=env), "Permission denied")
    assert not (lab.home / "ran").exists()
    assert_no_trace(lab)


def test_the_users_own_master_is_used_and_left_running(lab):
    remote = RemoteEngine(lab, "ssh")
    configure_ssh(lab, "ControlMaster auto\nControlPath ~/master\nControlPersist 60")
    assert_reached(reach(lab))
    assert_reached(reach(lab))
    wait_until(lambda: list(processes_of(lab).values()) == ["ssh"], "the bridge's end")
    lab.execute(["ssh", "-O", "exit", HOST]).ok()
    assert remote.sign_ins() == 1


@pytest.mark.parametrize("via", ["ssh", "tls"])
def test_a_session_outlives_its_launcher_and_its_connection(lab, via):
    remote = RemoteEngine(lab, via)
    session = lab.cli("run", "-d", "--", "sleep", "infinity").ok().strip()
    remote.reset()
    assert lab.cli("shell", session, "--", "echo", "back").ok() == "back\n"
    (supervisor,) = lab.supervisors()
    kill_and_wait(supervisor)
    wait_until(lambda: not lab.containers(), "the containers to be removed")
    assert_no_trace(lab)


def test_a_master_that_hangs_is_passed_by(lab):
    remote = RemoteEngine(lab, "ssh")
    session = lab.session()
    with remote.hanging():
        assert session.sh("/bin/echo back").ok() == "back\n"
        assert remote.sign_ins() >= 2
        session.finish().ok()
        assert_no_trace(lab)


def takes_the_stream(lab):
    session = lab.session()
    containers = len(lab.containers())
    session.finish().ok()
    return containers == 2


def test_the_usual_engine_needs_no_trial_but_can_be_told_to_stream(lab):
    assert not takes_the_stream(lab)
    assert not (lab.state / "engines").exists()
    lab.configure({"engine": {"stream": "always"}})
    assert takes_the_stream(lab)


@pytest.mark.parametrize("via", ["socket", "mounted"])
def test_a_socket_that_leads_elsewhere_is_found_out_once(lab, via):
    engine = RemoteEngine(lab, via).engine
    assert takes_the_stream(lab)
    (record,) = (lab.state / "engines").iterdir()
    written = record.stat().st_mtime_ns
    assert takes_the_stream(lab)
    assert record.stat().st_mtime_ns == written
    assert "trial" not in str(engine.call("GET", "/images/json"))


def test_an_engine_that_only_looks_foreign_keeps_the_direct_path(lab):
    with Relay(lab, Name="docker-desktop", OperatingSystem="Docker Desktop"):
        assert not takes_the_stream(lab)
    (record,) = (lab.state / "engines").iterdir()
    assert record.read_text().endswith(" direct\n")
