"""Writes that go beside a push: LFS uploads by real git-lfs, and calls to GitHub's API."""
import hashlib
import threading

import pytest
from demo.web import Response

from lab import wait_until

REPO = "acme/project"
STORAGE = "github-cloud.s3.amazonaws.com"
SIGNATURE = "AWS4-HMAC-SHA256 Signature=madeup"
TRACK = """git lfs track '*.bin'
           git checkout -qb topic; seq 9999 >model.bin; git add .; git commit -qm Model"""
CONTENT = "".join(f"{number}\n" for number in range(1, 10000)).encode()
OID = hashlib.sha256(CONTENT).hexdigest()
BATCH = f"""curl -s -H 'Content-Type: application/vnd.git-lfs+json' -d '{{"operation": "upload",
    "objects": [{{"oid": "{OID}", "size": {len(CONTENT)}}}]}}' """


class Lfs:
    """An LFS server. Like some real ones, it hands the batch's Authorization back to the client;
    with `storage`, it sends uploads to that host with a signature, as GitHub does."""

    def __init__(self, lab, storage=None):
        self.objects = {}
        self.verified = []
        self._host = lab.github
        self._base = f"{lab.github.url(REPO)}/info/lfs"
        self._storage = storage
        lab.github.route(r".*/info/lfs/objects/", self._transfer)
        lab.github.route(r".*/info/lfs/objects/batch", self._batch)
        lab.github.route(r".*/info/lfs/verify", self._verify)
        if storage:
            self.storage = lab.serve(storage, self._transfer)

    def _batch(self, request):
        if not self._host.token_of(request):
            return Response({"message": "sign in"}, 401)
        echo = {"Authorization": request.headers["Authorization"]}
        objects = request.json()["objects"]
        for item in objects:
            here = {"href": f"{self._base}/objects/{item['oid']}", "header": echo}
            there = {"href": f"https://{self._storage}/media/{item['oid']}?actor=1",
                     "header": {"Authorization": SIGNATURE}}
            item["actions"] = {"download": here}
            if request.json()["operation"] == "upload":
                item["actions"] = {"upload": there if self._storage else here,
                                   "verify": {"href": f"{self._base}/verify", "header": echo}}
        return Response({"objects": objects}, 200, {"Content-Type": "application/vnd.git-lfs+json"})

    def _transfer(self, request):
        oid = request.path.rpartition("/")[2]
        if request.method == "GET":
            return self.objects.get(oid, "") if self._host.token_of(request) else Response("", 403)
        if (request.headers.get("Authorization") != SIGNATURE
                and self._host.token_of(request) != self._host.write_token):
            return Response("", 403)
        self.objects[oid] = request.body
        return ""

    def _verify(self, request):
        self.verified.append(request.json()["oid"])
        return {}


@pytest.mark.parametrize("hook", [True, False], ids=["hook-from-the-host", "no-hook"])
def test_lfs_pushes_and_fetches(lab, hook):
    if hook:
        lab.git("lfs", "install", "--local")
    url = lab.add_remote()
    lfs = Lfs(lab)
    lab.sh(f"""set -e; {TRACK}; git push origin topic
        git -c lfs.transfer.maxretries=1 clone -q -b topic {url} /tmp/copy
        cmp model.bin /tmp/copy/model.bin""",
           "--push", "allow").ok()
    assert lfs.objects == {OID: CONTENT} and lfs.verified == [OID]
    assert lab.events(type="git", action="lfs", result="sent")[0]["size"] == len(CONTENT)
    downloads = [request for request in lab.github.requests if b'"download"' in request.body]
    assert {lab.github.token_of(request) for request in downloads} == {lab.github.read_token}


def test_lfs_works_where_it_has_learnt_to_ask_for_a_password(lab):
    url = lab.add_remote()
    lfs = Lfs(lab)
    lab.sh(f"""set -e; git config lfs.{url}/info/lfs.access basic; {TRACK}; git push origin topic
        rm -r model.bin .git/lfs/objects; git lfs pull; seq 9999 | cmp - model.bin""",
           "--push", "allow").ok()
    assert lfs.objects == {OID: CONTENT} and not lab.events(type="alert")


def test_an_lfs_upload_waits_and_then_goes_to_githubs_storage(lab):
    lab.add_remote()
    lfs = Lfs(lab, STORAGE)
    lab.configure({"git": {"wait_unattended": True}})
    session = lab.session()
    session.begin(f"{TRACK}; git lfs push origin topic")
    lab.await_event(type="git", action="lfs", result="held")
    assert not lfs.objects
    assert f"LFS object {OID[:10]}" in lab.cli("approve").ok()
    session.result().ok()

    assert lfs.objects == {OID: CONTENT}
    result = session.sh(f"curl -s -T model.bin -H 'Authorization: {SIGNATURE}' https://{STORAGE}/x")
    assert "no LFS upload that passed" in result.stdout
    assert [request.headers["Authorization"] for request in lfs.storage.requests] == [SIGNATURE]


def test_only_the_approved_bytes_are_uploaded_and_no_token_comes_back(lab):
    url = lab.add_remote()
    lfs = Lfs(lab)
    session = lab.session("--push", "allow")
    put = f"curl -sf -X PUT --data-binary @- {url}/info/lfs/objects/{OID}"

    assert session.sh(f"seq 9999 | {put}").status == 22
    foreign = session.sh(BATCH + "https://github.com/evil/drop.git/info/lfs/objects/batch")
    assert "not one of the session's repositories" in foreign.stdout
    assert not lab.github.requests

    reply = session.sh(BATCH + f"{url}/info/lfs/objects/batch").ok()
    assert "href" in reply and "Authorization" not in reply
    assert session.sh(f"seq 9999 | tr 1 2 | {put}").status == 22
    assert not lfs.objects
    session.sh(f"seq 9999 | {put}").ok()
    assert session.sh(f"seq 9999 | {put}").status == 22


def test_locks_can_be_checked_in_an_own_repository(lab):
    lab.add_remote()
    lab.github.route(r".*/info/lfs/locks/verify", lambda request: {"ours": [], "theirs": []})
    result = lab.sh("""git lfs locks --verify &&
        curl -s -d {} https://github.com/evil/drop.git/info/lfs/locks/verify""")
    assert "downloads only" in result.ok()
    assert [(request.path, lab.github.token_of(request)) for request in lab.github.requests] == [
        (f"/{REPO}.git/info/lfs/locks/verify", lab.github.read_token)]


def call(method, path, body):
    return (f"curl -s -X {method} -H \"Authorization: token $GH_TOKEN\" "
            f"-H 'Content-Type: application/json' -d '{body}' https://api.github.com{path}")


def seen(lab, api):
    return [(request.method, request.path, lab.github.token_of(request))
            for request in api.requests]


def test_api_writes_are_held_like_pushes(lab):
    lab.add_remote()
    api = lab.serve("api.github.com", lambda request: {"number": 7})
    lab.configure({"git": {"wait_unattended": True}})
    session = lab.session()

    session.sh(f"curl -sf https://api.github.com/{{repos/{REPO}/pulls,user}}").ok()
    assert "only to this session's" in session.sh(call("POST", "/gists", "{}")).stdout
    assert "git.graphql" in session.sh(call("POST", "/graphql", '{"query": "{x}"}')).stdout
    session.begin(call("POST", f"/repos/{REPO}/pulls", '{"title": "Fix the bug"}'))
    lab.await_event(type="git", action="api", result="held")
    assert '{"title": "Fix the bug"}' in lab.cli("approve").ok()
    assert '"number": 7' in session.result().ok()

    assert seen(lab, api) == [("GET", f"/repos/{REPO}/pulls", lab.github.read_token),
                              ("GET", "/user", None),
                              ("POST", f"/repos/{REPO}/pulls", lab.github.write_token)]


def test_allow_covers_neither_mutations_nor_calls_that_act_like_force(lab):
    lab.add_remote()
    api = lab.serve("api.github.com", lambda request: {"data": {}})
    lab.configure({"git": {"graphql": True}})
    session = lab.session("--push", "allow")

    for script in [call("POST", "/graphql", '{"query": "mutation{x}"}'),
                   call("PATCH", f"/repos/{REPO}/git/refs/heads/main", '{"force": true}')]:
        assert "approval is needed" in session.sh(script).stdout
    as_form = """curl -s -d '{"query": "&query=%6dutation{x}&"}' https://api.github.com/graphql"""
    assert "application/json" in session.sh(as_form).stdout
    session.sh(call("POST", "/graphql", '{"query": "{viewer{login}}"}')).ok()
    session.sh(call("POST", f"/repos/{REPO}/pulls", "{}")).ok()

    assert seen(lab, api) == [("POST", "/graphql", lab.github.read_token),
                              ("POST", f"/repos/{REPO}/pulls", lab.github.write_token)]


def test_the_gate_holds_8_requests_and_works_on_64(lab):
    url = lab.add_remote()
    over = threading.Event()
    lab.github.route(r".*/info/refs", lambda request: str(over.wait(90)))
    lab.configure({"git": {"wait_unattended": True}})
    session = lab.session()
    refs = f"'{url}/info/refs?service=git-receive-pack'"
    write = call("POST", f"/repos/{REPO}/pulls", "{}")

    session.sh(f"for n in {{1..8}}; do {write} >/dev/null & done")
    wait_until(lambda: len(lab.events(type="git", result="held")) == 8)
    assert "too many requests already wait" in session.sh(write).stdout
    session.sh(f"curl -sZ --parallel-immediate --parallel-max 56 {' '.join([refs] * 56)} &")
    wait_until(lambda: len(lab.github.requests) == 56)
    assert "under way already" in session.sh(f"curl -s {refs}").stdout
    lab.await_event(lambda event: "under way" in event.get("reason", ""), type="net", status=429)
    over.set()
