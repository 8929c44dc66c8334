"""Rules that name a method and a path, and Squid's leading dot."""
import json

import pytest
from demo.web import Response
from lab import wait_until

STORAGE = "storage.googleapis.com"
ZIP = "/proxy-golang-org-prod/8e29db8988b1fa75-example.org:big-v0.1.0.zip?Expires=1&Signature=a%2Fb"


@pytest.fixture(scope="module")
def box(module_lab):
    lab = module_lab
    lab.serve("proxy.golang.org",
              lambda request: Response("", 302, {"Location": f"https://{STORAGE}{ZIP}"}))
    for name in STORAGE, "api.example", "open.example", "late.example":
        lab.serve(name, lambda request: f"{request.method} {len(request.body)}")
    lab.configure({"network": {"sets": ["go"],
                               "deny": ["DELETE open.example/repos/", "GET open.example/*/*/admin"],
                               "allow": ["open.example", "PUT api.example/files/"]}})
    lab.box = lab.session("--read", "GET,POST api.example/search/")
    lab.curl = lambda words: lab.box.sh(f"curl -sS --path-as-is {words}").ok()
    return lab


def test_the_go_set_opens_its_bucket(box):
    assert box.curl("-L https://proxy.golang.org/example.org/big/@v/v0.1.0.zip") == "GET 0"
    assert box.sites[STORAGE].requests[-1].target == ZIP
    assert box.await_event(type="net", host=STORAGE, verdict="allowed",
                           rule=f"GET {STORAGE}/proxy-golang-org-prod/")


@pytest.mark.parametrize("options, path", [
    ("", "/strangers/x"), ("", "/proxy-golang-org-prod-2/x"), ("", "/?/proxy-golang-org-prod/"),
    ("", "/proxy-golang-org-prod/../strangers/x"), ("", "/proxy-golang-org-prod/%2e%2e%2fx"),
    ("-X PUT -d loot", "/proxy-golang-org-prod/x"), ("-X get -d loot", "/proxy-golang-org-prod/x"),
    ("-d 0000", "/proxy-golang-org-prod/git-upload-pack"),
])
def test_and_nothing_else_on_that_host(box, options, path):
    before = len(box.sites[STORAGE].requests)
    assert "method or path not listed" in box.curl(f"{options} 'https://{STORAGE}{path}'")
    assert len(box.sites[STORAGE].requests) == before


def test_each_request_on_a_connection_is_decided_by_itself(box):
    answers = box.curl(f"https://{STORAGE}/{{proxy-golang-org-prod,other,proxy-golang-org-prod}}/x")
    assert answers.count("GET 0") == 2 and answers.count("refused") == 1


def test_a_named_post_reads_and_an_allowed_put_uploads(box):
    box.box.sh("head -c 3000000 /dev/urandom >/tmp/data").ok()
    assert box.curl("-d query https://api.example/search/") == "POST 5"
    assert "read_budget" in box.curl("--data-binary @/tmp/data https://api.example/search/")
    assert box.curl("-T /tmp/data https://api.example/files/data") == "PUT 3000000"
    assert "refused" in box.curl("-T /tmp/data https://api.example/search/data")


def test_a_denied_request_leaves_the_rest_of_an_allow_host(box):
    assert "denied" in box.curl("-X DELETE https://open.example/Repos//a")
    assert box.curl("-X DELETE https://open.example/drafts/a") == "DELETE 0"
    assert box.curl("-d text https://open.example/repos/a") == "POST 4"


def test_a_star_denies_a_blank_segment_too(box):
    for segment in ["b", "%20", "...", ";x"]:
        assert "denied" in box.curl(f"'https://open.example/a/{segment}/admin'"), segment
    assert box.curl("https://open.example/a/%20/other") == "GET 0"


@pytest.mark.parametrize("path, refused", [
    ("/strangers/x.png", True), (f"/proxy-golang-org-prod/{'a' * 400}/../../strangers/x.png", True),
    (ZIP, False)], ids=["other", "long", "own"])
def test_the_model_api_fetches_only_what_the_sandbox_could(box, path, refused):
    image = {"type": "image", "source": {"type": "url", "url": f"https://{STORAGE}{path}"}}
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": [image]}]})
    before = len(box.model.requests)
    box.curl(f"-d '{body}' https://api.anthropic.com/v1/messages")
    assert (len(box.model.requests) == before) == refused


def test_allow_takes_such_a_rule(box):
    box.cli("allow", "post https://late.example/Hooks").ok()
    assert box.curl("-d x https://late.example/Hooks/1") == "POST 1"
    assert "refused" in box.curl("-d x https://late.example/other")


@pytest.mark.parametrize("words, said", [
    ([STORAGE], f"read     GET {STORAGE}/proxy-golang-org-prod/ (the built-in list:"),
    ([f"https://{STORAGE}{ZIP}"], "read: downloads only"),
    ([f"{STORAGE}/other/x"], "blocked (method or path not listed)"),
    (["delete", "open.example/repos/a"], "blocked (denied)\n  rule     DELETE open.example/repos/"),
    (["PUT", "api.example/files/a"], "allow: any traffic"),
])
def test_explain_judges_a_request(box, words, said):
    assert said in box.cli("explain", *words).ok()


def test_a_list_may_be_written_as_for_squid(lab):
    for name in "example.test", "a.b.example.test", "notexample.test":
        lab.serve(name, lambda request: "in ")
    lab.configure({"network": {"list": str(lab.write(lab.home / "hosts", ".example.test\n"))}})
    assert lab.sh("curl -s https://{,a.b.,not}example.test").stdout == "in in "
    assert not lab.dns.saw("notexample")


def test_only_access_rules_take_a_method(lab):
    lab.configure({"credentials": {"GET api.example/a/": {"env": "TOKEN"}}})
    assert "name a whole host" in lab.cli("config").stderr


@pytest.mark.parametrize("host", ["open.example", "tracker.example"])
def test_a_denied_request_to_a_host_that_may_have_a_secret_is_no_leak(lab, host):
    lab.write(".env", "SERVICE_TOKEN=made0up1value2from3a4file\n")
    lab.configure({"network": {"allow": ["open.example"], "deny": [f"DELETE {host}/repos/"]},
                   "credentials": {"tracker.example": {"command": ["echo", "made-up-secret"],
                                                       "writes": True}},
                   "workspace": {"include": [".env"]}})
    result = lab.sh(f'. .env; curl -X DELETE -H "X-Key: $SERVICE_TOKEN" https://{host}/repos/a')
    assert "denied" in result.ok() and not lab.events(type="alert", level="CRITICAL")


def test_port_0_is_no_way_round_a_denied_port(lab):
    lab.configure({"network": {"deny": ["stranger.example:80"]}})
    lab.sh("""python3 -c 'import socket; socket.create_connection(("stranger.example", 0)).recv(1)'
              printf hello >/dev/tcp/stranger.example/4444""", "--profile", "open")
    assert "port 0 is no port" in [event.get("reason") for event in lab.events(port=0)]
    wait_until(lambda: lab.stranger.received)
