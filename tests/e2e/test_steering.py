"""Pausing a live session and publishing its ports, from the command line."""
import signal
import socket
import urllib.request

from lab import wait_until


def serve_inside(session, port, address="127.0.0.1"):
    session.sh(f"""python3 -m http.server -b {address} {port} >/dev/null 2>&1 &
        until (: </dev/tcp/{address}/{port}) 2>/dev/null; do sleep 0.05; done""").ok()


def fetch(url):
    with urllib.request.urlopen(f"{url}/README.md") as reply:
        return reply.read()


def test_pause_freezes_until_resume(lab):
    session = lab.session()
    assert "is paused" in lab.cli("pause").stderr
    assert lab.inspect()["State"]["Paused"]
    assert "paused already" in lab.cli("pause").stderr
    assert "paused: you asked for it" in lab.cli("ps").ok()
    lab.cli("resume").ok()
    assert session.sh("echo on").ok() == "on\n"
    assert len(lab.events(type="session", action="pause")) == 1


def test_a_signal_that_asks_for_no_end_waits_for_the_resume(lab):
    session = lab.start("run", "--", "bash", "-c",
                        "trap 'exit 7' USR1; echo ready; sleep 600 & wait")
    session.expect("ready")
    lab.cli("pause").ok()
    session.signal(signal.SIGUSR1)
    lab.cli("resume").ok()
    lab.await_event(type="exit", status=7)


def test_a_port_is_published_on_loopback_under_a_free_number(lab):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        session = lab.session("--host-port", "5432")
        serve_inside(session, port)
        refused = lab.cli("publish", f"{port}:{port}")
        assert refused.status == 125 and "Address already in use" in refused.stderr
        url = lab.cli("publish", port).ok().strip()
    outside = int(url.removeprefix("http://127.0.0.1:"))
    assert outside != port and fetch(url) == b"# A project\n"
    assert lab.cli("publish", port).ok().strip() == url
    assert lab.host(f"ss -Hltn sport = {outside}").ok().split()[3] == f"127.0.0.1:{outside}"
    (event,) = lab.events(type="session", action="allow", access="published")
    assert event["rule"] == f"127.0.0.1:{outside}:{port}"

    assert "this machine's own" in lab.cli("publish", "5432").stderr
    assert "is not a port" in lab.cli("publish", "0.0.0.0:80:80").stderr
    session.finish().ok()
    wait_until(lambda: not lab.host(f"ss -Hltn sport = {outside}").ok())


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def test_a_published_port_takes_no_number_that_stands_for_another_server(lab):
    """Such a server may be down for now, and the gateway would then hand its key to the sandbox."""
    model, database = free_port(), free_port()
    with socket.create_server(("::1", 0), family=socket.AF_INET6) as only_six:
        lab.session("--host-port", database,
                    env={"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{model}"})
        for port in model, only_six.getsockname()[1]:
            assert not lab.cli("publish", port).ok().endswith(f":{port}\n")
    assert "the model's base URL" in lab.cli("publish", f"{model}:3000").stderr
    assert "open to the sandbox" in lab.cli("publish", f"{database}:3000").stderr


def test_nor_does_one_that_is_published_at_the_launch(lab):
    model, other = free_port(), free_port()
    env = {"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{model}"}
    assert "the model's base URL" in lab.sh("true", "-p", f"{model}:3000", env=env).stderr
    lab.sh("true", "-p", f"{other}:3000", env=env).ok()


def test_a_published_port_is_not_opened_back_to_the_sandbox(lab):
    lab.session()
    port = free_port()
    lab.cli("publish", f"{port}:{port}").ok()
    assert "leads into the sandbox" in lab.cli("allow", f"localhost:{port}").stderr
