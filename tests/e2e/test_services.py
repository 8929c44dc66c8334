"""Services beside the sandbox: real PostgreSQL and Redis, on the real engine."""
import contextlib
import json
import os
import signal
import time
from pathlib import Path

import pytest

from lab import bash, wait_until
from lab.lab import Lab
from lab.services import CLIENTS, containers, volumes, with_services
from lab.stand_in import StalledEngine
from lab.twins import plain
from log_format import assert_documented

SEED = "select pg_sleep(1); create table notes (text text); insert into notes values ('seeded');"
SHELL = "claude-sandbox"  # an image with bash, curl and python
LOGS = "/run/claude-sandbox/services"


@pytest.fixture
def lab(lab):
    with with_services(lab):
        yield lab


def postgres(lab, **more):
    lab.write("db/seed.sql", SEED, mode=0o600)
    return {"image": lab.postgres, "env": {"POSTGRES_PASSWORD": "postgres"},
            "files": ["db/seed.sql:/docker-entrypoint-initdb.d/seed.sql"], **more}


def script(text, **more):
    return {"image": SHELL, "user": "0", "entrypoint": ["bash", "-c", text], **more}


def refusal(lab, services, *flags):
    lab.configure({"services": services})
    result = lab.sh("echo ran", *flags)
    assert (result.status, result.stdout) == (125, "")
    lab.assert_nothing_left()
    return result.stderr


class TestLiveSession:
    @pytest.fixture(scope="class")
    def box(self, bench):
        with contextlib.closing(Lab(bench)) as lab, with_services(lab):
            lab.docs = lab.serve("docs.example", lambda request: "docs")
            lab.local = lab.serve("local.example", lambda request: "host", address="127.0.0.1",
                                  port=0)
            lab.configure({
                "services": {
                    "db": postgres(lab, port="5433:5432", aliases=["database"],
                                   healthcheck=["pg_isready"]),
                    "cache": lab.redis,
                    "tool": script("sleep infinity", depends_on=["cache"]),
                },
                "limits": {"memory": "3g", "pids": 1200, "cpus": 1.5},
                "monitor": {"on_warn": "log"},
            })
            box = lab.session(*CLIENTS, "--read", "docs.example", "--host-port", lab.local.port)
            box.lab = lab
            yield box

    @staticmethod
    def inside(box, name, text, user="0"):
        """What a service's own code could do."""
        return box.lab.docker("exec", "--user", user, containers(box.lab)[name]["Id"],
                              "bash", "-c", text)

    def test_they_answer_by_name_and_on_localhost(self, box):
        for place in "-h db", "-h database", "-h localhost", "-h localhost -p 5433":
            assert box.sh(f"psql {place} -Atc 'select * from notes'").ok() == "seeded\n"
        assert box.sh("redis-cli -h cache ping; redis-cli ping").ok() == "PONG\nPONG\n"
        assert self.inside(box, "db", "redis-cli -h cache ping").ok() == "PONG\n"
        assert "db (lab-postgres" in box.stderr and "port 5433, 5432" in box.stderr

    def test_they_are_hardened_and_drop_to_their_users(self, box):
        status = self.inside(box, "db", "cat /proc/1/status").ok()
        assert "CapBnd:\t00000000000001cb" in status
        assert "NoNewPrivs:\t1" in status and "Seccomp:\t2" in status
        assert "not permitted" in self.inside(box, "tool", "unshare --user true").stderr
        assert self.inside(box, "tool", "ls /sys/class/net; ls /workspace").stdout == "lo\n"
        assert self.inside(box, "cache", "pgrep -c -u redis redis-server").ok() == "1\n"
        assert "Read-only" in self.inside(
            box, "db", "echo >>/docker-entrypoint-initdb.d/seed.sql").stderr
        for service in containers(box.lab).values():
            binds = [mount for mount in service["Mounts"] if mount["Type"] == "bind"]
            assert all(not mount["RW"] and mount["Source"].startswith(f"{box.lab.state}/run/")
                       for mount in binds)

    def test_all_containers_together_have_the_limits(self, box):
        hosts = [box.lab.inspect(each)["HostConfig"] for each in box.lab.containers()]
        assert len(hosts) == 4
        for key, limit in ("Memory", 3 << 30), ("MemorySwap", 3 << 30), ("PidsLimit", 1200):
            assert all(host[key] > 0 for host in hosts)
            assert sum(host[key] for host in hosts) == limit

    def test_the_sandbox_still_reaches_its_hosts(self, box):
        assert box.sh("curl -fsS https://docs.example http://docs.example").ok() == "docsdocs"
        assert box.sh(f"curl -fsS localhost:{box.lab.local.port} 0.0.0.0:{box.lab.local.port}"
                      ).ok() == "hosthost"

    def test_a_service_reaches_no_host(self, box):
        lab = box.lab
        address = box.sh("getent ahostsv4 docs.example").ok().split()[0]
        before = len(lab.docs.requests), len(lab.local.requests)
        lookups = len(lab.events(type="dns"))
        result = self.inside(box, "tool", f"""python3 - <<'END'
import socket
request = b"GET / HTTP/1.1\\r\\nHost: docs.example\\r\\nConnection: close\\r\\n\\r\\n"
header = socket.inet_aton("{address}") + b"\\0\\x50"
for place, opening in [(("docs.example", 80), b""), (("{address}", 443), b""),
                       (("127.77.0.0", 53), header), (("127.77.0.0", 53), b"0" * 32 + header),
                       (("127.0.0.1", {lab.local.port}), b"")]:
    try:
        with socket.create_connection(place, 10) as peer:
            peer.sendall(opening + request)
            print(peer.recv(12) or "nothing")
    except OSError:
        print("nothing")
END""")
        assert result.ok().split("\n") == ["nothing"] * 5 + [""]
        assert (len(lab.docs.requests), len(lab.local.requests)) == before
        assert len(lab.events(type="dns")) == lookups
        lab.await_event(type="net", reason="not a connection of the sandbox's own programs")

    def test_a_service_cannot_listen_where_init_writes_the_key(self, box):
        result = self.inside(box, "tool", """python3 -c '
import socket
socket.create_server(("127.77.0.0", 53), reuse_port=True)'""", user=str(box.lab.uid))
        assert "Address already in use" in result.stderr

    def test_a_service_can_have_port_443(self, box):
        serve = "import socket; socket.create_server(('', 443))"
        self.inside(box, "tool", f'python3 -c "{serve}"').ok()

    def test_a_service_cannot_hold_its_keeper_open(self, box):
        assert "Permission denied" in self.inside(box, "tool", ": >/proc/1/fd/0").stderr

    def test_the_output_is_for_the_agent_and_the_log(self, box):
        line = "database system is ready to accept connections"
        assert line in box.sh(f"cat {LOGS}/db.log").ok()
        assert "Read-only" in box.sh(f"echo >>{LOGS}/db.log").stderr
        log = box.lab.log_dir() / "services.log"
        assert any("] [db] " in each and line in each for each in log.read_text().splitlines())
        assert line not in (box.lab.log_dir() / "events.jsonl").read_text()
        assert_documented(box.lab.events())

    def test_the_alias_takes_no_service_for_a_sandbox(self, box):
        lab = box.lab
        tool = containers(lab)["tool"]
        assert lab.cli("docker", "exec", tool["Id"], "id", "-u").ok() == "0\n"
        assert not lab.events(action="shell")
        lab.cli("docker", "start", tool["Id"]).ok()
        # Whether the engine starts it again is a race with the removal of a service that has ended.
        assert "runs outside the sandbox" in lab.cli("docker", "restart", tool["Id"]).stderr
        assert len(lab.sessions()) == 1
        wait_until(lambda: "service tool: running" not in lab.cli("ps").ok(), "its end in ps")

    def test_one_that_dies_is_reported(self, box):
        assert "service cache: running" in box.lab.cli("ps").ok()
        self.inside(box, "cache", "pkill -KILL redis-server", user="redis")
        event = box.lab.await_event(action="service", name="cache", result="ended")
        assert (event["level"], event["status"]) == ("WARN", 137)
        box.expect_stderr("the service cache was killed")
        assert "service cache: was killed" in box.lab.cli("ps").ok()
        assert "claude-sandbox: was killed" in box.sh(f"tail -n1 {LOGS}/cache.log").ok()

    def test_they_end_in_good_order_with_the_session(self, box):
        assert box.finish().status == 0
        assert not box.lab.containers()
        log = (box.lab.log_dir() / "services.log").read_text()
        assert log.count("database system is shut down") == 2, "the temporary server, and this one"
        box.lab.cli("logs", "--verify").ok()


def test_the_agent_is_told_of_them(lab):
    lab.configure({"services": {"cache": lab.redis}})
    lab.claude(bash(f"grep -c 'Ready to accept' {LOGS}/cache.log")).ok()
    assert "The service `cache`" in lab.model.requests[-1].text
    assert lab.model.tool_results == ["1"]


def test_data_lasts_for_a_project_until_it_is_reset(lab):
    lab.configure({"services": {"cache": lab.redis}})
    count = "redis-cli incr runs"
    first = lab.session(*CLIENTS)
    assert first.sh(count).ok() == "1\n"
    second = lab.sh(count, *CLIENTS)
    assert second.ok() == "1\n" and "this one has set 2" in second.stderr
    refused = lab.cli("services", "--reset")
    assert refused.status == 125 and "a live session" in refused.stderr
    os.utime(next(lab.state.glob("projects/*/services/1")), (1, 1))  # it has run for years
    first.finish()
    assert "the data of" not in lab.cli("prune").ok()

    assert lab.sh(count, *CLIENTS).ok() == "2\n"
    assert lab.sh(count, *CLIENTS, cwd=lab.make_repo(lab.home / "other")).ok() == "1\n"
    assert lab.cli("services").ok().count("the data of cache") == 2
    assert lab.cli("services", "--reset", "--only", "db").status == 125
    assert lab.cli("services", "--reset", "--only", "cache").ok().count("removed") == 2

    assert "would remove the data of" in lab.cli("prune", "--older-than", "0", "-n").ok()
    assert len(volumes(lab)) == 1, "the other project's"
    lab.cli("prune", "--older-than", "0").ok()
    assert not volumes(lab) and not list(lab.state.glob("logs/*"))


def test_a_container_made_from_a_services_snapshot_is_not_ours_to_remove(lab):
    lab.configure({"services": {"cache": lab.redis}})
    session = lab.session()
    labels = containers(lab)["cache"]["Config"]["Labels"]  # which `docker commit` copies
    session.finish()
    users = plain(lab, *(f"--label={name}={labels[name]}" for name in (
        "claude-sandbox.data", "claude-sandbox.service")), SHELL, verb=["create"])
    lab.cli("services", "--reset").ok()
    lab.docker("inspect", users).ok()


def test_one_that_is_opening_old_data_is_stopped_in_good_order(lab):
    def store(text, **more):
        lab.configure({"services": {"store": script(text, data=["/data"], job=True, **more)}})
    store("true")
    lab.sh("true").ok()
    store("trap 'sleep 0.5; echo saved >/data/word; exit' TERM; sleep infinity & wait", timeout=2)
    assert "did not finish" in lab.sh("true").stderr
    store("cat /data/word")
    assert lab.sh(f"head -n1 {LOGS}/store.log").ok() == "saved\n"


def test_they_end_when_the_supervisor_is_killed(lab):
    lab.configure({"services": {"cache": lab.redis}})
    session = lab.session(*CLIENTS)
    session.sh("redis-cli set word kept").ok()
    session.signal(signal.SIGKILL)
    wait_until(lambda: not lab.containers(), "the containers' end")
    assert lab.sh("redis-cli get word", *CLIENTS).ok() == "kept\n"


@pytest.mark.parametrize("paused", [False, True])
def test_the_run_after_a_kill_lets_them_finish_saving(lab, paused):
    lab.configure({"services": {"store": script(
        "trap 'sleep 1.5; echo saved >/data/word; exit' TERM; touch /up; sleep infinity & wait",
        data=["/data"], healthcheck=["test", "-e", "/up"])}})
    session = lab.session()
    if paused:
        lab.docker("pause", *lab.containers()).ok()
    session.signal(signal.SIGKILL)
    session.wait()
    lab.configure({"services": {"store": script("cat /data/word", data=["/data"], job=True)}})
    assert lab.sh(f"head -n1 {LOGS}/store.log").ok() == "saved\n"
    lab.assert_nothing_left()


class StalledOnceTheSandboxRuns(StalledEngine):
    def _pass_on(self, head, *rest):
        if b"/start" in head:
            self.pattern = "/attach"
        super()._pass_on(head, *rest)


def test_an_engine_that_is_slow_to_attach_to_one_holds_up_nothing_else(lab):
    lab.configure({"services": {"store": script("true", job=True)}})
    with StalledOnceTheSandboxRuns(lab, "^$") as engine:
        launch = lab.start("run", "--", "true")
        wait_until(lambda: engine.stalled, "the service's attach")
        wait_until(lambda: "service store: waiting" in lab.cli("ps").ok(), "the session in ps")
        launch.signal(signal.SIGINT)
        assert launch.wait().status == 130
    lab.assert_nothing_left()


def test_they_pause_with_the_session(lab):
    lab.configure({"services": {"cache": lab.redis}, "monitor": {
        "on_warn": "pause",
        "rules": [{"id": "lab.pause", "level": "WARN", "message": "asked for",
                   "command": {"program": "tac"}}]}})
    session = lab.session(*CLIENTS)

    def paused():
        return containers(lab)["cache"]["State"]["Paused"]
    session.begin("tac </dev/null; redis-cli ping")
    wait_until(paused, "the service's pause")
    lab.cli("resume").ok()
    assert session.result().ok() == "PONG\n"

    session.begin("tac </dev/null")
    wait_until(paused, "the second pause")
    lab.cli("stop").ok()
    session.wait()
    assert not lab.containers()


def test_what_they_write_counts_towards_the_disk_limit(lab):
    fill = "head -c {}M /dev/urandom >{}".format
    lab.configure({"limits": {"disk": "20m"}, "services": {"store": script(
        f"[ -e /data/old ] || {fill(30, '/data/old')}; exec python3 -m http.server 7000",
        port=7000, data=["/data"], tmpfs=["/scratch"])}})
    lab.sh("true", "--disk", "1g").ok()

    session = lab.session()
    store = containers(lab)["store"]["Id"]
    lab.docker("exec", "--detach", store, "bash", "-c", "; ".join(
        [fill(30, "/scratch/new"), fill(12, "/data/new"), fill(12, "/var/new")])).ok()
    event = lab.await_event(lambda event: "Paused" in event["message"], action="disk")
    assert "home and services grew" in event["message"]
    assert 20 << 20 <= event["used"] < 30 << 20, "not the image, old data or what is in memory"
    wait_until(lambda: containers(lab)["store"]["State"]["Paused"], "the service's pause")
    assert "over the limit" in lab.cli("resume").stderr
    lab.cli("resume", "--disk", "1g").ok()
    session.sh("curl -fsS store:7000").ok()


def test_a_failed_start_is_named_and_leaves_no_half_filled_data(lab):
    def store(text):
        return {"db": script(f"ls /data; touch /data/half; {text}", data=["/data"], job=True)}
    said = refusal(lab, {**store("echo nonsense; exit 3"), "other": script("sleep infinity")})
    assert "the service db exited with status 3" in said and "nonsense" in said
    lab.configure({"services": store("echo filled")})
    assert lab.sh(f"head -n1 {LOGS}/db.log").ok() == "filled\n"


def test_one_that_never_answers_is_given_up(lab):
    said = refusal(lab, {"slow": script(r"printf 'warming\e[2J up'; sleep infinity", port=7000,
                                        timeout=2)})
    assert "the service slow did not answer on port 7000 within 2s" in said
    assert "warming" in said and "\x1b" not in said


def test_the_wait_can_be_interrupted(lab):
    lab.configure({"services": {"slow": script("sleep infinity", port=7000)}})
    launch = lab.start("run", "--", "true")
    launch.expect_stderr("waiting for slow to start")
    launch.signal(signal.SIGINT)
    assert launch.wait().status == 130
    lab.assert_nothing_left()


def test_a_session_that_waits_is_listed_and_can_be_stopped(lab):
    lab.configure({"services": {"slow": script("sleep infinity", port=7000),
                                "next": script("true", depends_on=["slow"])}})
    launch = lab.start("run", "--", "echo", "ran")
    wait_until(lambda: "service slow: starting" in lab.cli("ps").ok(), "the session in ps")
    assert "service next: waiting" in lab.cli("ps").ok()
    assert json.loads(lab.cli("ps", "--json").ok())[0]["state"] == "starting"
    for words in ["shell", "--", "echo", "ran"], ["allow", "localhost:7001"]:
        early = lab.cli(*words)
        assert early.stdout == "" and "waiting for its services" in early.stderr
    lab.cli("stop").ok()
    assert (launch.wait().status, launch.stdout) == (143, "")
    lab.assert_nothing_left()


def test_a_temporary_server_on_localhost_and_a_job_are_waited_out(lab):
    serve = "python3 -m http.server 7000 --bind"
    lab.configure({"services": {
        "web": script(f"cd /tmp; timeout 2 {serve} 127.0.0.1; echo real >index.html;"
                      f"exec {serve} 0.0.0.0", port=7000),
        "fill": script("sleep 1; echo fetched $(curl -s web:7000)", job=True, depends_on=["web"]),
    }})
    assert lab.sh(f"head -n1 {LOGS}/fill.log").ok() == "fetched real\n"


def test_a_server_that_is_still_loading_is_waited_for(lab):
    slow = ["redis-server", "--key-load-delay", "10000", "--rdbcompression", "no",
            "--loading-process-events-interval-bytes", "1024"]
    lab.configure({"services": {"cache": {"image": lab.redis, "command": slow}}})
    lab.sh("for n in {1..200}; do printf 'set %d %01100d\\n' $n 0; done | redis-cli", *CLIENTS).ok()
    assert lab.sh("redis-cli dbsize", *CLIENTS).ok() == "200\n"


def test_what_cannot_work_is_named(lab):
    assert "the services one and two both want port 6379" in refusal(
        lab, {"one": lab.redis, "two": lab.redis})
    assert "which --host-port gives" in refusal(lab, {"one": lab.redis}, "--host-port", "6379")
    assert "depends on two, which is no service" in refusal(
        lab, {"one": {"image": lab.redis, "depends_on": ["two"]}})
    assert "unable to find user nemo" in refusal(lab, {"one": {"image": lab.redis, "user": "nemo"}})
    assert "is the sandbox's own" in refusal(
        lab, {"one": {"image": lab.redis, "contents": {"/run/claude-sandbox-link": ""}}})
    assert 'did you mean "image"' in refusal(lab, {"one": {"imgae": lab.redis}})


def test_a_seed_is_only_ever_a_file_that_the_sandbox_has(lab):
    def seeded(path):
        return {"one": script("cat /seed /seed/*", files=[f"{path}:/seed"], job=True)}
    outside = lab.write(lab.home / "private/diary", "dear diary")
    lab.write(".env", "TOKEN=hidden")
    lab.sh(f"mkdir seeds; ln -s {outside} file; ln -s {outside.parent} folder;"
           f"ln -s {outside} seeds/inner").ok()
    for path in "file", "folder/diary", "seeds":
        assert "goes through a link" in refusal(lab, seeded(path))
    assert "`--include .env` lets it in" in refusal(lab, seeded(".env"))
    assert "below the repository's top" in refusal(lab, seeded("../private/diary"))


def test_a_flood_of_output_is_capped_and_a_passed_secret_masked(lab):
    secret = "correct-horse-battery"
    lab.configure({"limits": {"log_size": "1m"}, "services": {"loud": script(
        "echo it is $DB_PASSWORD; yes $(printf %0200d 0) | head -c 5M; echo; echo last",
        env={"DB_PASSWORD": None}, job=True)}})
    result = lab.sh(f"cat {LOGS}/* | wc -c; grep -c last {LOGS}/loud.log",
                    env={"DB_PASSWORD": secret})
    size, found = map(int, result.ok().split())
    assert size < 2.1 * 2**20 and found == 1
    log = (lab.log_dir() / "services.log").read_text()
    assert "it is ****" in log and secret not in log
    assert len(log) < 2**18 + 200 and log.endswith("its further output is left out\n")


def test_an_endless_flood_of_output_gets_a_small_share_of_the_supervisors_time(lab):
    lab.configure({"services": {"loud": script("exec yes", healthcheck=["NONE"])}})
    session = lab.session()

    def loops_seconds():
        fields = Path(f"/proc/{session.pid}/task/{session.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
    before, began = loops_seconds(), time.monotonic()
    wait_until(lambda: loops_seconds() - before >= 0.25, "the flood to be read")
    assert time.monotonic() - began > 0.5, "a busy machine only makes this longer"
    assert session.sh(f"tail -qn1 {LOGS}/loud.log*").stdout.startswith("y\n")


def test_a_repositorys_services_need_trust(lab):
    lab.write(".claude-sandbox.json", json.dumps({"services": {"cache": lab.redis}}))
    untrusted = lab.sh("redis-cli ping", *CLIENTS)
    assert untrusted.status == 1 and "ignoring services" in untrusted.stderr
    lab.cli("trust").ok()
    assert lab.sh("redis-cli ping", *CLIENTS).ok() == "PONG\n"
    assert "no services either" in lab.cli("args").stderr
