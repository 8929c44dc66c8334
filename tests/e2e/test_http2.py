"""HTTP/2 to inspected hosts: real clients and servers, HTTP/1.1's guards, and its own limits."""
import hashlib
import os
import re
import threading

import pytest
from demo.web import Response

from gateway_tools import count_connections, gateway_of
from lab import bash, say, wait_until
from lab.http2 import Ending, serve_http2
from lab.protocol_clients import client_flags, with_clients
from test_secret_memory import await_copies

SECRET = os.urandom(24).hex()
MEGABYTE = 1 << 20
FILES_PORT = 8443
NO_ERROR, INTERNAL_ERROR, REFUSED_STREAM = 0, 2, 7


class Box:
    def __init__(self, lab, bench):
        self.lab = lab
        lab.add_remote()
        lab.configure({
            "network": {"read": ["*.read.example", f"files.example:{FILES_PORT}"],
                        "allow": ["mixed.example"], "deny": ["DELETE mixed.example/kept/"],
                        "private": ["files.example"], "read_budget": "200KB"},
            "credentials": {
                "tracker.example": {"env": "TRACKER", "header": "X-Key", "writes": True}},
            "monitor": {"levels": {"net.decoy": "WARN"}}})
        self.session = lab.session("--push", "allow", *client_flags(bench), env={"TRACKER": SECRET})
        self.gateway = gateway_of(self.session)
        self._init = lab.inspect()["State"]["Pid"]
        self._own_sockets = count_connections(self.gateway, self._init)

    def sh(self, script):
        self._since = self.lab.events()[-1]["seq"]
        return self.session.sh(script).ok()

    def raw(self, code):
        return self.sh(with_clients("from raw_http2 import *\n" + code)).splitlines()

    def await_event(self, reason="", **fields):
        """A `net` event since the last script began."""
        return self.lab.await_event(
            lambda event: event["seq"] > self._since and reason in event.get("reason", ""),
            type="net", **fields)

    def await_no_connections(self):
        wait_until(lambda: count_connections(self.gateway, self._init) <= self._own_sockets,
                   "the gateway to close its connections")


@pytest.fixture(scope="module")
def shared_box(module_lab, bench):
    box = Box(module_lab, bench)
    yield box
    box.session.finish().ok()


@pytest.fixture
def box(shared_box):
    yield shared_box
    shared_box.await_no_connections()


# Real clients and servers


def test_curl_and_node_download_from_nghttpd(box):
    content = os.urandom(20 * MEGABYTE)
    files = box.lab.write(box.lab.folder / "files/large", content).parent
    chain = box.lab.write(box.lab.folder / "files.pem", box.lab.authority.chain("files.example"))
    box.lab.dns.point("files.example", "127.0.0.1")
    box.lab.spawn(["/usr/sbin/nghttpd", "-a127.0.0.1", "-d", files, "--trailer=x-sum: 7",
                   "--max-concurrent-streams=4", FILES_PORT, chain, chain])
    wait_until(lambda: box.lab.host(f": </dev/tcp/127.0.0.1/{FILES_PORT}").status == 0)
    origin, digest = f"https://files.example:{FILES_PORT}", hashlib.sha256(content).hexdigest()

    assert box.sh(f"""curl -fsS -w %{{http_version}} -o /tmp/large {origin}/large
        sha256sum </tmp/large; curl -fsSI {origin}/large | grep -c {len(content)}
        curl -s -o /dev/null -w %{{http_code}} {origin}/none""").split() == [
        f"2{digest}", "-", "1", "404"]
    event = box.await_event(method="GET", path="/large", status=200, address="127.0.0.1")
    assert event["received"] == len(content) and event["sent"] > 0

    assert box.sh(f"""node -e '
        const session = require("http2").connect("{origin}");
        Promise.all([1, 2, 3].map(() => new Promise(done => {{
            const hash = require("crypto").createHash("sha256");
            session.request({{":path": "/large"}}).on("data", piece => hash.update(piece))
                .on("trailers", trailers => hash.sum = trailers["x-sum"])
                .on("end", () => done(hash.digest("hex") + " " + hash.sum));
        }}))).then(lines => {{ console.log(lines.join("\\n")); session.close(); }})'
        """) == f"{digest} 7\n" * 3

    # Many more at once than it takes on one connection, before it has said so.
    assert box.sh(f"""node -e '
        const session = require("http2").connect("{origin}");
        Promise.all(Array.from({{length: 60}}, () => new Promise(done => session
            .request({{":path": "/large"}}).on("response", head => done(head[":status"])))))
        .then(statuses => {{ console.log(...new Set(statuses)); process.exit(); }})'
        """) == "200\n"


def test_many_requests_share_one_connection_to_the_host(box):
    together = threading.Barrier(40)
    site = serve_http2(box.lab, "many.read.example",
                       lambda request: together.wait(30) is None or request.path[1:] + "\n")
    lines = box.sh("curl -fsSZ --no-progress-meter 'https://many.read.example/[1-80]' "
                   "--parallel-max 40").split()
    assert sorted(map(int, lines)) == list(range(1, 81)) and site.connections == 1


def test_a_host_without_http2_is_asked_for_it_once(box):
    site = box.lab.serve("old.read.example", lambda request: Response(iter([b"a", b"b"]), headers={
        "Keep-Alive": "5", "X-Folded": "one\r\n two", "Bad Name": "x", "X-Spaced": "three  "}))
    for _ in range(3):
        reply = box.sh("curl -fsSi https://old.read.example")
        assert reply.startswith("HTTP/2 200") and reply.endswith("\r\n\r\nab")
        assert re.search("x-folded: one +two\r\nx-spaced: three\r\n", reply)
    assert site.connections == 1 + 3


def test_git_fetches_and_pushes_through_the_gate(box):
    serve_http2(box.lab, "github.com", box.lab.github)
    box.sh("""set -e; git clone -q https://github.com/acme/project /tmp/clone; cd /tmp/clone
        head -c 3000000 /dev/urandom >big; git add big; git commit -qm Big
        git push -q origin HEAD:big
        git push -q origin :big || echo refused >/tmp/deletion""")
    assert box.lab.github.git("acme/project", "log", "-1", "--format=%s", "big").strip() == "Big"
    assert box.sh("cat /tmp/deletion") == "refused\n"
    assert all(request.headers[":authority"] == "github.com" for request in box.lab.github.requests)


def test_the_model_is_reached_and_guarded(box):
    serve_http2(box.lab, "api.anthropic.com", box.lab.model)
    ask = ('curl -sS -H "x-api-key: $ANTHROPIC_API_KEY" https://api.anthropic.com/v1/messages '
           '-w " %{http_code}" -d ')
    detour = '{"mcp_servers": [{"url": "https://stranger.example"}]}'
    assert box.sh(f"{ask} '{detour}'").endswith(" 400") and not box.lab.model.requests
    box.lab.model.script(say("Answered."))
    assert "Answered." in box.sh(ask + """'{"model": "m", "messages": [], "tools": [{}]}'""")
    assert box.lab.model.requests[-1].headers["x-api-key"] == box.lab.api_key


def test_claude_code_works_beside_it(box):
    box.lab.serve("api.anthropic.com", box.lab.model)
    serve_http2(box.lab, "docs.read.example", lambda request: "the manual")
    box.lab.model.script(bash("curl -sS https://docs.read.example"), say("Done."))
    assert box.sh("claude -p --dangerously-skip-permissions Go") == "Done.\n"
    assert "the manual" in str(box.lab.model.tool_results)


# The guards


def test_a_head_is_held_to_the_same_rules(box):
    site = serve_http2(box.lab, "strict.read.example", lambda request: "fine")
    replies = box.raw(r"""
client = Client("strict.read.example")
print(client.ask(authority="other.read.example"))
print(client.ask("/", ("host", "other.read.example")))
print(client.ask(scheme="http"))
print(client.ask("/", *[("x", "a")] * 200))
print(client.ask("/", *[("x", "a" * 4000)] * 17))
print(client.ask(method="POST"))
print(client.ask(None, method="CONNECT", scheme=None))
print(client.ask("/", ("x", "a\r\nsmuggled: b")))
for head in [("/", ("transfer-encoding", "chunked")), ("/a b",)]:
    print(Client(client.host).ask(*head))
stream = client.start(ends=False)
client.h2.send_data(stream, b"smuggled", end_stream=True)
print(client.finish(stream))
stream = client.start("/honest", ("host", client.host), ("cookie", "a=1"), ("cookie", "b=2"),
                      ends=False)
client.h2.end_stream(stream)
print(client.finish(stream))""")
    expected = ["403 whole .*does not name the host", "400 whole .*repeated", "400 whole .*scheme",
                "400 whole .*over 128 headers", "400 whole .*over 64 KB",
                "403 whole .*downloads only", "400 whole .*must be a path",
                "400 whole .*malformed", "None",
                "None|400 whole .*malformed",  # an old nghttp2 leaves the path to us
                "403 whole .*no body", "200 whole fine"]
    assert len(replies) == len(expected)
    for reply, pattern in zip(replies, expected):
        assert re.match(pattern, reply)
    (request,) = site.requests
    assert request.path == "/honest" and request.headers["cookie"] == "a=1; b=2"
    box.await_event(finding="net.name-mismatch")
    box.await_event("repeated", action="connection", verdict="blocked")


def test_a_secret_is_added_masked_and_forgotten(box):
    def echo(request):
        seen = request.headers["x-key"]
        return Response(iter([seen[:9].encode(), seen[9:].encode(), Ending({"x-end": seen})]),
                        headers={"x-start": seen} if request.method == "POST" else {})
    site = serve_http2(box.lab, "tracker.example", echo)
    stars = "*" * len(SECRET)
    assert box.raw("""
client = Client("tracker.example")
reply = client.ask(method="POST")
print(reply.headers["x-start"], reply, reply.trailers["x-end"])
print(client.ask("/", ("authorization", "Bearer someone-elses")).headers[":status"])""") == [
        f"{stars} 200 whole {stars} {stars}", "403"]
    assert [request.headers["x-key"] for request in site.requests] == [SECRET]
    box.await_event(finding="net.foreign-credential")
    await_copies(0, box.gateway, SECRET)


def test_a_decoy_is_found_in_a_head_or_a_body(box):
    site = serve_http2(box.lab, "mixed.example", lambda request: "fine")
    assert [reply[:3] for reply in box.raw("""
import os
decoy = open(os.path.expanduser("~/.git-credentials")).read().strip()
client = Client("mixed.example")
print(client.ask("/", ("x-note", decoy)))
for text in decoy, "harmless":
    stream = client.start(method="PUT", ends=False)
    for letter in text:
        client.h2.send_data(stream, letter.encode())
    client.h2.end_stream(stream)
    print(client.finish(stream))""")] == ["403", "403", "200"]
    assert [request.body for request in site.requests] == [b"harmless"]
    box.await_event(finding="net.decoy", method="PUT")


def test_each_stream_has_its_own_decision(box):
    site = serve_http2(box.lab, "mixed.example", lambda request: "fine")
    assert [reply[:3] for reply in box.raw("""
client = Client("mixed.example")
upload = client.start("/upload", method="PUT", ends=False)
print(client.ask("/kept/a", method="DELETE"))
client.h2.send_data(upload, b"data", end_stream=True)
print(client.finish(upload))""")] == ["403", "200"]
    assert [request.method for request in site.requests] == ["PUT"]
    box.await_event(path="/upload", access="allow", rule="mixed.example")


@pytest.mark.parametrize("ending, headers", [
    (Ending(reset=NO_ERROR), {}), (Ending(reset=INTERNAL_ERROR), {}), (Ending(hang_up=True), {}),
    (Ending(), {"content-length": "5"})], ids=["quiet-reset", "reset", "hang-up", "short"])
def test_a_broken_reply_never_looks_whole(box, ending, headers):
    serve_http2(box.lab, "broken.read.example",
                lambda request: Response(iter([b"half", ending]), headers=headers))
    (reply,) = box.raw('print(Client("broken.read.example").ask())')
    assert reply.startswith("200 INTERNAL_ERROR")
    box.await_event("broken.read.example failed", action="request")


@pytest.mark.parametrize("refusals, outcome", [(2, "200 whole body"), (3, "502 whole")])
def test_a_request_that_the_host_refused_unheard_is_sent_again(box, refusals, outcome):
    site = serve_http2(box.lab, "mixed.example", lambda request: (
        request.body if len(site.requests) > refusals
        else Response(iter([Ending(reset=REFUSED_STREAM)]), status=0)))
    assert box.raw("""
client = Client("mixed.example")
stream = client.start(method="PUT", ends=False)
client.h2.send_data(stream, b"body", end_stream=True)
print(client.finish(stream))""")[0].startswith(outcome)
    assert len(site.requests) == 3


# Limits


@pytest.mark.parametrize("host_streams", [100, 1, None], ids=["shared", "one-each", "http1"])
def test_a_slow_stream_holds_back_its_host_and_no_other(box, host_streams):
    made = []

    def answer(request):
        if request.path == "/small":
            return "small"
        return Response(made.append(1) or bytes(MEGABYTE) for _ in range(int(request.path[1:])))
    name = f"slow{host_streams or 0}.read.example"
    if host_streams:
        serve_http2(box.lab, name, answer, host_streams)
    else:
        box.lab.serve(name, answer)
    assert box.raw(f"""
client = Client("{name}")
client.ask("/small")
slow = client.replies[client.start("/500")]
slow.stalled = True
client.read_until(lambda: len(slow.body) == 65535)
print(len(client.ask("/3").body), {{str(client.ask("/small")) for _ in range(30)}}, slow.ending)
""") == [f"{3 * MEGABYTE} {{'200 whole small'}} "]
    assert len(made) < 3 + 25


def test_a_large_body_passes_and_one_over_its_limit_does_not(box):
    serve_http2(box.lab, "mixed.example", lambda request: str(len(request.body)))
    assert box.sh("head -c 3M /dev/zero | curl -fsS -H Expect:100-continue --expect100-timeout 90 "
                  "-T - https://mixed.example") == str(3 * MEGABYTE)
    site = serve_http2(box.lab, "lfs.read.example", lambda request: "")
    assert "over the limit of 16" in box.sh("""yes '' | head -c 17M |
        curl -sS -X POST -T - https://lfs.read.example/info/lfs/objects/batch""")
    assert not site.requests


def test_streams_are_capped_and_leave_the_model_its_places(box):
    over = threading.Event()
    serve_http2(box.lab, "held.read.example", lambda request: over.wait(60) and "late")
    box.lab.serve("api.anthropic.com", box.lab.model)
    try:
        assert box.raw("""
clients = [Client("held.read.example") for _ in range(11)]
for client in clients:
    client.ask(method="POST")
    for _ in range(client.h2.remote_settings.max_concurrent_streams - 1):
        client.start()
    last = client.ask(method="POST")
endings = [reply.ending for client in clients for reply in client.replies.values()]
print(len(endings), endings.count("REFUSED_STREAM"), last.ending)
print(Client("api.anthropic.com").ask(method="HEAD").ending)""") == [
            "1111 76 REFUSED_STREAM", "whole"]
    finally:
        over.set()
    box.await_event("1,024 connections are in use", verdict="blocked")


def test_a_flood_of_resets_ends_its_connection(box):
    serve_http2(box.lab, "calm.read.example", lambda request: "fine")
    assert box.raw("""
def cancel(client):
    client.h2.reset_stream(client.start("/cancelled", ends=False))
honest, flood = Client("calm.read.example"), Client("calm.read.example")
for _ in range(250):
    cancel(honest)
    honest.ask(method="POST")
for _ in range(1000):
    cancel(flood)
flood.ask()
print(honest.ask(), flood.closed)""") == ["200 whole fine True"]
    box.await_event("too many of its streams were reset")
    assert len(box.lab.events(path="/cancelled")) == 250 + 200


def test_a_head_that_unpacks_without_end_closes_its_connection(box):
    assert box.raw("""
client = Client("calm.read.example")
client.ask("/", *[("x", "a" * 4000)] * 5000)
print(client.closed)""") == ["True"]
    box.await_event("over 64 KB", action="connection")


def test_reads_are_paid_for(box):
    """Last, since it spends the budget."""
    site = serve_http2(box.lab, "paid.read.example", lambda request: "fine")
    replies = box.raw("""
import os
client = Client("paid.read.example")
for _ in range(10):
    print(client.ask("/", ("x-data", os.urandom(15000).hex())))""")
    assert replies[0] == "200 whole fine" and "network.read_budget" in replies[-1]
    assert 0 < len(site.requests) < 7
