"""What a program sent before its session ended still arrives, unless the session was stopped."""
import contextlib
import queue
import re
import signal
import socket
import threading

import pytest

from gateway_tools import gateway_of, python_client
from lab import wait_until
from lab.process import TIMEOUT, is_alive
from lab.remote_engine import RemoteEngine
from lab.services import with_services
from lab.sides import suspended

CUT = "a connection was cut"
STOPPED = 123
HELLO = "printf hello >/dev/tcp/stranger.example/4444"
OPEN = "--profile", "open"

# Sends until every buffer on the way is full, and says how much that took.
FILL = """
import select
def fill(peer, piece=bytes(1 << 16)):
    peer.setblocking(False)
    count = 0
    while select.select([], [peer], [], 0.5)[1]:
        count += peer.send(piece[count % len(piece):])
    print(count)
"""


@pytest.fixture(params=["local", "remote"])
def anywhere(request, lab):
    if request.param == "remote":
        RemoteEngine(lab, "socket")
    return lab


class LateReader:
    """A host that reads nothing until it is asked for the count."""

    def __init__(self):
        self.reading, self._counts = threading.Event(), queue.Queue()

    def __call__(self, peer):
        self.reading.wait(TIMEOUT)
        try:
            self._counts.put(len(peer.makefile("rb").read()))
        except OSError as error:
            self._counts.put(error)

    def count(self):
        self.reading.set()
        return self._counts.get(timeout=TIMEOUT)


@pytest.fixture
def host(lab):
    reader = LateReader()
    yield reader
    reader.reading.set()


@contextlib.contextmanager
def ending(lab):
    """Lasts until even the engine knows of the sandbox's end, long after the launcher does."""
    sandbox = lab.inspect()["Id"]
    yield
    wait_until(lambda: sandbox not in [each["Id"] for each in
                                       lab.engine.call("GET", "/containers/json")])


def end_command(lab, box):
    with ending(lab):
        box.close_stdin()


def fill(box, peer):
    return int(box.sh(python_client(f"{FILL}fill({peer})")).ok())


def test_a_host_that_is_slow_to_reach_gets_what_was_sent(anywhere):
    lab = anywhere
    box = lab.session(*OPEN)
    lab.dns.answering.clear()
    box.sh(HELLO).ok()
    end_command(lab, box)
    lab.dns.answering.set()
    assert box.wait().status == 0 and CUT not in box.stderr
    wait_until(lambda: lab.stranger.received == b"hello", timeout=10)
    assert [(event["sent"], event.get("reason")) for event in lab.events(port=4444)] == [(5, None)]


def test_so_do_connections_that_were_not_even_accepted(lab):
    box = lab.session("--allow", "stranger.example:4444")
    address = box.sh("getent ahostsv4 stranger.example").ok().split()[0]
    with suspended(gateway_of(box)):
        box.sh(f"for n in {{1..100}}; do printf x >/dev/tcp/{address}/4444; done").ok()
        end_command(lab, box)
    box.wait().ok()
    assert len(lab.events(port=4444, sent=1)) == 100


@pytest.mark.parametrize("start, stop", [
    (["run", "--"], lambda lab: lab.start("stop")),
    (["docker", "run", "--rm", "claude-sandbox"],
     lambda lab: lab.start("docker", "stop", lab.inspect()["Id"]))], ids=["run", "alias"])
def test_so_do_the_last_words_of_a_command_that_is_asked_to_end(lab, start, stop):
    lab.configure({"network": {"allow": ["stranger.example:4444"]}})
    box = lab.start(*start, "bash", "-c",
                    f"trap '{HELLO}; exit' TERM; echo ready; while :; do sleep 0.05; done")
    box.expect("ready")
    lab.dns.answering.clear()
    with ending(lab):
        stop(lab)
    lab.dns.answering.set()
    box.wait()
    wait_until(lambda: lab.stranger.received == b"hello", timeout=10)


def test_a_host_that_is_slow_to_read_gets_all(anywhere, host):
    lab = anywhere
    lab.serve_tcp("db.example", host, port=5432)
    box = lab.session("--allow", "db.example:5432")
    sent = fill(box, "connect('db.example', 5432)")
    end_command(lab, box)
    assert host.count() == sent
    assert box.wait().status == 0 and CUT not in box.stderr


def test_so_does_a_port_of_the_host(anywhere, host):
    lab = anywhere
    port = lab.serve_tcp("db.example", host, address="127.0.0.1", port=0).port
    box = lab.session("--host-port", port)
    sent = fill(box, f"connect('127.0.0.1', {port})")
    end_command(lab, box)
    assert host.count() == sent
    assert box.wait().status == 0 and CUT not in box.stderr
    assert lab.events(access="host-port")[0]["sent"] == sent


def test_and_a_connection_to_it_that_had_to_wait_for_its_turn(lab, host):
    port = lab.serve_tcp("db.example", host, address="127.0.0.1", port=0).port
    box = lab.session("--host-port", port)
    box.sh(python_client(f"for _ in range(1030): connect('127.0.0.1', {port}).send(b'x')")).ok()
    end_command(lab, box)
    host.reading.set()
    box.wait().ok()
    assert len(lab.events(access="host-port", sent=1)) == 1030


def test_and_the_client_of_a_published_port(anywhere):
    lab = anywhere
    box = lab.session("-p", "0:8000")
    port = int(re.search(r"127\.0\.0\.1:(\d+) leads to 8000", box.stderr)[1])
    box.begin(python_client(f"""{FILL}
server = socket.create_server(("", 8000))
print("listening", flush=True)
fill(server.accept()[0])"""))
    wait_until(lambda: "listening" in box.stdout)
    with socket.create_connection(("127.0.0.1", port), TIMEOUT) as client:
        sent = int(box.result().ok().split()[1])
        end_command(lab, box)
        assert len(client.makefile("rb").read()) == sent
        # The client keeps its own half open, which is no reason to wait.
        assert box.wait().status == 0 and CUT not in box.stderr


def test_and_the_host_of_a_websocket(lab, host):
    def switch(peer):
        peer.recv(4096)
        peer.sendall(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n"
                     b"Connection: Upgrade\r\n\r\n")
        host(peer)

    lab.serve_tcp("chat.example", switch, port=80)
    lab.configure({"network": {"allow": ["chat.example"], "deny": ["* chat.example/private"]}})
    box = lab.session()
    sent = int(box.sh(python_client(FILL + r"""
peer = connect("chat.example", 80)
peer.sendall(b"GET / HTTP/1.1\r\nHost: chat.example\r\nUpgrade: websocket\r\n"
             b"Connection: Upgrade\r\nSec-WebSocket-Version: 13\r\n\r\n")
assert b" 101 " in peer.recv(4096)
fill(peer, b"\x82\xfe\x03\xf8" + bytes(1020))""")).ok())
    end_command(lab, box)
    assert host.count() >= sent - sent % 1024
    assert box.wait().status == 0 and CUT not in box.stderr


def assert_hello_is_held_back(lab, gateway):
    """Its host is found only once the gateway has ended, or has had ample time for that."""
    with contextlib.suppress(AssertionError):
        wait_until(lambda: not is_alive(gateway), timeout=8)
    lab.dns.answering.set()
    assert lab.await_event(port=4444)["sent"] == 0 and not lab.stranger.connections


def test_a_session_that_was_stopped_sends_nothing_more_even_while_its_services_end(lab):
    with with_services(lab):
        lab.configure({"services": {"db": {"image": "claude-sandbox", "entrypoint": [
            "bash", "-c", "trap '' TERM; sleep 600"]}}})
        box = lab.session(*OPEN)
        gateway = gateway_of(box)
        lab.dns.answering.clear()
        box.begin(f'{HELLO}; /bin/echo "$(cat ~/.git-credentials)"')
        lab.await_event(type="alert", level="CRITICAL")
        assert_hello_is_held_back(lab, gateway)
        assert box.wait().status == STOPPED


def test_nor_does_one_that_would_have_been_paused(lab):
    lab.configure({"monitor": {"on_alert": "pause"}})
    box = lab.session(*OPEN)
    gateway = gateway_of(box)
    address = box.sh("getent ahostsv4 stranger.example").ok().split()[0]
    lab.dns.answering.clear()
    with suspended(gateway):
        box.sh(f"""printf hello >/dev/tcp/{address}/4444
            printf 'GET / HTTP/1.1\\r\\nHost: other.example\\r\\n\\r\\n' >/dev/tcp/{address}/80""")
        end_command(lab, box)
    assert_hello_is_held_back(lab, gateway)
    assert box.wait().status == 0 and lab.events(type="alert", rule="net.name-mismatch")


@pytest.mark.parametrize("how", [["kill"], ["stop", "-t", "1"]], ids=" ".join)
def test_nor_one_that_the_engine_killed(lab, host, how):
    lab.serve_tcp("db.example", host, port=5432)
    client = python_client(f"{FILL}fill(connect('db.example', 5432))")
    box = lab.start("run", "--allow", "db.example:5432", "--", "bash", "-c",
                    f"trap '' TERM; {client}; echo full; sleep 600")
    box.expect("full")
    lab.docker(*how, lab.inspect()["Id"])
    assert box.wait().status != 0 and CUT not in box.stderr
    assert isinstance(host.count(), ConnectionResetError)


def test_a_host_that_never_reads_is_cut_off_and_both_are_told(lab, host):
    lab.serve_tcp("db.example", host, port=5432)
    port = lab.serve_tcp("local.example", lambda peer: host.reading.wait(TIMEOUT),
                         address="127.0.0.1", port=0).port
    box = lab.session("--allow", "db.example:5432", "--host-port", port)
    fill(box, "connect('db.example', 5432)")
    fill(box, f"connect('127.0.0.1', {port})")
    assert box.finish().status == 0 and CUT in box.stderr
    assert isinstance(host.count(), ConnectionResetError)
    assert [event["reason"] for event in lab.events(action="connection")] == [
        "the session ended before the host had taken all"] * 2


@pytest.mark.parametrize("hurry", [lambda lab, box: box.signal(signal.SIGINT),
                                   lambda lab, box: lab.cli("stop").ok()], ids=["signal", "stop"])
def test_the_user_can_end_the_wait(lab, host, hurry):
    lab.serve_tcp("db.example", host, port=5432)
    box = lab.session("--allow", "db.example:5432")
    fill(box, "connect('db.example', 5432)")
    end_command(lab, box)
    hurry(lab, box)
    assert box.wait().status == 0 and CUT not in box.stderr
    assert isinstance(host.count(), ConnectionResetError)


def test_a_command_that_timed_out_gets_as_long(lab, host):
    lab.serve_tcp("db.example", host, port=5432)
    client = python_client(f"{FILL}fill(connect('db.example', 5432))")
    box = lab.start("run", "--allow", "db.example:5432", "--timeout", "5s", "--", "bash", "-c",
                    f"trap exit TERM; {client}; while :; do sleep 0.05; done")
    assert box.wait().status == 124 and CUT in box.stderr


def test_a_request_does_not_outlive_its_sender_while_others_drain(lab, host):
    """If it did, a held push could still be approved."""
    lab.serve_tcp("db.example", host, port=5432)
    docs = lab.serve("docs.example", lambda request: host.reading.wait(TIMEOUT) and "")
    lab.configure({"network": {"allow": ["db.example:5432"], "read": ["docs.example"]}})
    box = lab.session()
    box.sh(r"printf 'GET / HTTP/1.1\r\nHost: docs.example\r\n\r\n' >/dev/tcp/docs.example/80").ok()
    wait_until(lambda: docs.requests)
    sent = fill(box, "connect('db.example', 5432)")
    box.close_stdin()
    lab.await_event(action="request", host="docs.example")
    assert host.count() == sent


def test_nothing_is_awaited_for_a_probe_a_handshake_or_a_reply(lab, host):
    lab.serve_tcp("db.example", host, port=5432)
    lab.model.route(".*", lambda request: host.reading.wait(TIMEOUT) and "")
    box = lab.session(*OPEN)
    box.sh("""printf hello >/dev/tcp/db.example/5432
              curl -m 1 -d {} https://api.anthropic.com/v1/messages""")
    lab.dns.answering.clear()
    box.sh(": >/dev/tcp/stranger.example/4444; curl -m 0.5 https://stranger.example")
    assert box.finish().status == 0 and CUT not in box.stderr


def test_nor_for_the_client_of_a_service_that_stops_only_once_its_clients_have_left(lab):
    server = """import contextlib, signal, socket
signal.signal(signal.SIGTERM, signal.SIG_IGN)
listener, greeted = socket.create_server(("", 7000)), False
while not greeted:
    with listener.accept()[0] as client, contextlib.suppress(OSError):
        if greeted := client.recv(1):
            client.send(b"+")
            client.recv(1)
print("shut down cleanly")"""
    with with_services(lab):
        lab.configure({"services": {"db": {"image": "claude-sandbox", "port": 7000,
                                           "entrypoint": ["python3", "-c", server]}}})
        box = lab.session("-p", "7000")
        with socket.create_connection(("127.0.0.1", 7000), TIMEOUT) as client:
            client.send(b"?")
            assert client.recv(1) == b"+"
            assert box.finish().status == 0 and CUT not in box.stderr
        assert "shut down cleanly" in (lab.log_dir() / "services.log").read_text()
