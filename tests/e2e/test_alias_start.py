"""`docker start`, `restart`, `create` and `port` on a sandbox, beside a plain container."""
import json
import os
import shutil
import socket
import struct
import urllib.request

import pytest

from lab import wait_until
from lab.bench import CHECKOUT
from lab.process import Terminal, kill_and_wait
from lab.stand_in import Relay
from lab.twins import DEBIAN, IDLE, Twins, plain, sandbox
from log_format import assert_documented

OURS = "claude-sandbox"
ONCE = {"verb": ["run"]}


def docker(lab, *words, **options):
    return lab.cli("docker", *words, **options)


def is_running(lab, name):
    return lab.inspect(name)["State"]["Running"]


def records(lab):
    return list(lab.state.glob("containers/*"))


def await_supervisors(lab):
    wait_until(lambda: not list(lab.state.glob("run/*")), "the supervisor's end")


def assert_refused(lab, name, cause, verb="start", **options):
    result = docker(lab, verb, name, **options)
    assert (result.status, result.stdout) == (1, "") and cause in result.stderr


def test_the_same_container_comes_back_with_its_files_and_a_linked_log(lab):
    twins = Twins(lab, "--read-only=false", "-v", "/data", "-e", "A=kept", "-e", "USER", DEBIAN,
                  "sh", "-c", f"/bin/echo $A $USER | tee -a /data/starts /starts; {IDLE[2]}")
    container = lab.inspect(twins.ours)["Id"]
    lab.env["USER"] = "changed"
    for count, lines in enumerate([["stop", "start", "start"], ["restart"],
                                   ["kill", "container restart -t 1"]], 2):
        twins.same("exec", "BOX", "sh", "-c", "until pidof sleep; do :; done >/dev/null").ok()
        for line in lines:
            assert twins.same(*line.split(), "BOX").ok() == twins.ours + "\n"
        shown = twins.same("exec", "BOX", "sh", "-c",
                           "until pidof sleep; do :; done >/dev/null; cat /data/starts /starts")
        assert shown.ok().count("kept") == 2 * count and "changed" not in shown.stdout
    twins.same("logs", "BOX")

    sessions = lab.sessions()
    assert [lab.events(session, action="start")[0].get("previous") for session in sessions] \
        == [None, *sessions[:3]]
    assert f"follows   {sessions[2]}" in lab.cli("logs").ok()
    assert {lab.events(session, action="ready")[0]["container"] for session in sessions} \
        == {container}
    assert [lab.events(session, action="end")[0]["status"] for session in sessions[:3]] \
        == [7, 7, 137]
    assert lab.events(type="exec", path="/bin/echo")
    assert lab.events(action="start")[0]["image"] == DEBIAN
    assert_documented(lab.events())
    assert sessions[-1] in lab.cli("ps").ok()


@pytest.mark.parametrize("flags", [[], ["-v", ".:/src"], ["-v", "./deep:/root/.cache/deep"]])
def test_the_home_lasts_as_long_as_the_container(lab, flags):
    name = sandbox(lab, *flags, DEBIAN, "sh", "-ec", """mkdir -p ~/.cache
        echo line | tee -a ~/.cache/notes >>~/.profile; cat ~/.cache/notes ~/.profile""", **ONCE)
    again = docker(lab, "start", "-a", name).ok()
    assert again.split().count("line") == 4 and "bashrc" in again
    (home,) = [mount["Name"] for mount in lab.inspect(name)["Mounts"]
               if mount["Destination"] == "/root"]
    docker(lab, "rm", name).ok()
    assert "Name" not in lab.engine.call("GET", f"/volumes/{home}")


def test_root_comes_back_with_its_changes_and_its_guards(lab):
    name = sandbox(lab, "--as-root", "-v", ".:/src", DEBIAN, "sh", "-ec", """echo line >>/usr/starts
        new=/src/$(wc -l </usr/starts); cp /bin/true $new; chmod 4755 $new; stat -c%a $new""",
                   **ONCE)
    assert docker(lab, "start", "-a", name).ok() == "755\n"
    assert (lab.repo / "2").stat().st_uid == lab.uid


def test_a_link_in_its_root_cannot_put_inits_socket_in_a_shared_folder(lab):
    """Whoever connects there first would be its supervisor."""
    shared = lab.mkdir("shared")
    name = sandbox(lab, "--as-root", "-v", "./shared:/a/b/c", DEBIAN, "sh", "-ec",
                   "mv /a /was; mkdir -p /a/b; ln -s /run/claude-sandbox-link /a/b/c", **ONCE)
    before = shared.stat().st_mtime_ns
    assert_refused(lab, name, "cannot start")
    assert "is not the supervisor's" in docker(lab, "logs", name).stderr
    assert shared.stat().st_mtime_ns == before


def test_start_attaches_as_docker_does(lab):
    twins = Twins(lab, "-i", DEBIAN, "sh", "-c", "cat; echo err >&2; exit 3", verb=["create"])
    assert not lab.sessions()
    for flags in ["-ai", "-i"]:
        result = twins.same("start", flags, "BOX", input="typed\n")
        assert (result.status, result.stdout, result.stderr) == (3, "typed\n", "err\n")
    twins = Twins(lab, DEBIAN, "echo", "out", **ONCE)
    assert twins.same("start", "BOX", "--attach").ok() == "out\n"
    assert [result.status for result in twins.both("start", "-a", "BOX", "BOX")] == [1, 1]
    assert len(lab.sessions()) == 4


def test_start_only_attaches_to_one_that_runs(lab):
    name = sandbox(lab, "-i", DEBIAN, "head", "-1")
    result = docker(lab, "start", "-ai", name, input="typed\n")
    assert "outside the sandbox" not in result.stderr
    assert wait_until(lambda: docker(lab, "logs", name).ok()) == "typed\n"
    assert len(lab.sessions()) == 1


def test_a_shell_on_a_terminal_is_taken_up_again(lab):
    twins = Twins(lab, "-it", DEBIAN, "bash", "--norc", verb=["create"])
    for line in twins.lines("start", "-ai", "BOX") * 2:
        shell = lab.spawn(line, kind=Terminal)
        shell.expect("# ")
        wait_until(lambda: shell.send("stty size\n") or "24 80" in shell.stdout)
        shell.send("exit 6\n")
        assert shell.wait().status == 6 and shell.modes == shell.initial_modes
    assert lab.events(type="exec", argv=["stty", "size"])


def test_several_names_are_taken_in_order_and_a_failure_stops_no_other(lab):
    names = [make(lab, DEBIAN, *IDLE, verb=["create"]) for make in (sandbox, plain, sandbox)]
    for verb in [["start"], ["restart", "-t", "0"]]:
        result = docker(lab, *verb, names[0], "missing-one", *names[1:])
        assert (result.status, result.stdout.split()) == (1, names)
        assert "No such container" in result.stderr
        assert all(is_running(lab, name) for name in names)
    assert len(lab.sessions()) == 4


def test_starts_at_the_same_time_make_one_session(lab):
    name = sandbox(lab, DEBIAN, *IDLE, verb=["create"])
    starts = [lab.start("docker", "start", name) for _ in range(3)]
    assert [start.wait().ok() for start in starts] == [name + "\n"] * 3
    docker(lab, "exec", name, "true").ok()
    assert len(lab.sessions()) == 1


def test_ports_rules_and_the_broker_come_back_and_the_present_config_applies(lab):
    lab.serve("docs.example", lambda request: "the docs\n")
    lab.serve("later.example", lambda request: "later\n")
    lab.configure({"limits": {"pids": 200}})
    name = sandbox(lab, "-p", "18001:8000", "-p", "9000", "--read", "docs.example", "--broker",
                   "-m", "300m", OURS, "python3", "-m", "http.server", "-d", "/etc", "8000")
    lab.configure({"limits": {"pids": 150}, "network": {"read": ["later.example"]}})
    docker(lab, "rename", name, name := name + "-renamed").ok()
    docker(lab, "restart", name, cwd=lab.home).ok()

    def served():
        try:
            return urllib.request.urlopen("http://127.0.0.1:18001/hosts", timeout=5).read()
        except OSError:
            return None
    assert b"localhost" in wait_until(served)
    assert docker(lab, "port", name, "8000/tcp").ok() == "127.0.0.1:18001\n"
    free = docker(lab, "port", name, "9000").ok()
    assert docker(lab, "port", name).ok() == f"8000/tcp -> 127.0.0.1:18001\n9000/tcp -> {free}"
    assert docker(lab, "port", name, "800").status == 1
    limits = lab.inspect(name)["HostConfig"]
    assert (limits["Memory"], limits["PidsLimit"]) == (300 << 20, 150)

    result = docker(lab, "exec", name, "sh", "-c", """
        curl -sS https://docs.example https://later.example https://stranger.example
        curl -sSf -o /dev/null -H "x-api-key: $ANTHROPIC_API_KEY" \
            -d '{"model": "m", "messages": []}' \
            https://api.anthropic.com/v1/messages/count_tokens""")
    assert result.ok() == "the docs\nlater\n"
    assert lab.model.requests[-1].headers["x-api-key"] == lab.api_key
    lab.stranger.assert_untouched()
    assert lab.cli("shell", name, "--", "true").status == 0

    docker(lab, "restart", name, env={"ANTHROPIC_API_KEY": None}).ok()
    assert docker(lab, "exec", name, "printenv", "ANTHROPIC_API_KEY").status == 1


def test_a_start_that_fails_loses_nothing(lab):
    name = sandbox(lab, "-p", "18002:80", DEBIAN, "echo", "ran", **ONCE)
    with socket.create_server(("127.0.0.1", 18002)):
        assert_refused(lab, name, "Address already in use")
    (record,) = records(lab)
    source = lab.mkdir("source")
    other = sandbox(lab, "-v", f"{source}:/a", "-w", "/a/work", DEBIAN, "true", **ONCE)
    shutil.rmtree(source / "work")
    lab.write(source / "work", "a file in the folder's place")
    assert_refused(lab, other, "cannot start")
    (source / "work").unlink()
    docker(lab, "start", "-a", other).ok()
    assert docker(lab, "start", "-a", name).ok() == "ran\n"
    assert lab.events(action="start")[0]["previous"] == record.name


def test_no_secret_is_stored_and_it_stays_out_of_later_logs(lab):
    lab.write("vars", "FILE_TOKEN=made-up-in-a-file\n")
    name = sandbox(lab, "-ieLINE_TOKEN=made-up-on-the-line", "--env-file", "vars", "-e",
                   "HOST_TOKEN", "--label", "key=made-up-in-a-label", DEBIAN, "sh", "-c",
                   "/bin/echo $FILE_TOKEN $LINE_TOKEN $HOST_TOKEN", "made-up-on-the-line",
                   env={"HOST_TOKEN": "made-up-on-the-host"}, **ONCE)
    (lab.repo / "vars").unlink()
    assert docker(lab, "start", "-a", name).ok() \
        == "made-up-in-a-file made-up-on-the-line made-up-on-the-host\n"
    assert lab.events(type="exec", path="/bin/echo")
    stored = [path for path in lab.state.rglob("*") if path.is_file()]
    assert not [path for path in stored if b"made-up-" in path.read_bytes()]


def test_a_mount_that_has_become_a_link_is_refused(lab):
    lab.write(lab.home / "private/note", "private\n")
    lab.write("outer/inner/note", "public\n")
    swap = f"mv /outer/inner /outer/was; ln -s {lab.home}/private /outer/inner; exit"
    name = sandbox(lab, "-u", lab.uid, "-v", "./outer:/outer", "-v", "./outer/inner:/inner", DEBIAN,
                   "sh", "-c", f"trap '{swap}' TERM; cat /inner/note; sleep 1000 & wait")
    wait_until(lambda: docker(lab, "logs", name).stdout)
    assert_refused(lab, name, f"now leads to {lab.home}/private", "restart")
    assert_refused(lab, name, "now leads to")
    assert docker(lab, "logs", name).ok() == "public\n"

    (lab.repo / "outer/inner").unlink()
    (lab.repo / "outer/was").rename(lab.repo / "outer/inner")
    docker(lab, "start", name, cwd="/").ok()
    assert docker(lab, "exec", name, "cat", "/inner/note").ok() == "public\n"
    # The folder of init's socket is gone for the sandbox, even though its user owns it.
    link = "/run/claude-sandbox-link"
    assert "No such file" in docker(lab, "exec", name, "sh", "-c",
                                    f"chmod 777 {link}; touch {link}/new").stderr


def test_a_sandbox_cannot_choose_the_config_of_its_next_start(lab):
    honest = lab.write(lab.home / "honest.json", "{}")
    link = lab.repo / "config.json"
    link.symlink_to(honest)
    wide = json.dumps({"profile": "open", "security": {"permit": [str(lab.repo)]}})
    name = sandbox(lab, "--config", "config.json", DEBIAN, "true", **ONCE)
    sandbox(lab, "-u", lab.uid, "-v", ".:/src", DEBIAN,
            "sh", "-c", f"rm /src/config.json; echo '{wide}' >/src/config.json", **ONCE)
    assert_refused(lab, name, "its --config now leads to")
    link.unlink()
    link.symlink_to(honest)
    docker(lab, "start", "-a", name).ok()


def test_what_the_config_no_longer_permits_is_refused_and_left_running(lab):
    profile = lab.write(lab.home / "seccomp.json",
                        (CHECKOUT / "security/seccomp-profile.json").read_text())
    security = {"permit": ["SYS_BOOT"], "seccomp_profile": str(profile)}
    lab.configure({"security": security})
    name = sandbox(lab, "-u", "5", "--cap-add=SYS_BOOT", DEBIAN, *IDLE)
    for kept, cause in [("seccomp_profile", "security.permit"), ("permit", "a seccomp profile")]:
        lab.configure({"security": {kept: security[kept]}})
        assert_refused(lab, name, cause, "restart")
        assert is_running(lab, name)
    lab.configure({"security": security})
    docker(lab, "restart", "-t", "0", name).ok()


def test_a_config_that_now_gives_more_changes_no_sandbox(lab):
    name = sandbox(lab, "-v", ".:/src", DEBIAN, "sh", "-c", "id; grep CapBnd /proc/self/status",
                   **ONCE)
    before = docker(lab, "logs", name).ok()
    lab.configure({"security": {"as_root": True}})
    assert docker(lab, "start", "-a", name).ok() == before


def test_the_real_docker_starts_nothing_but_can_copy(lab):
    name = sandbox(lab, "--read-only=false", DEBIAN,
                   "sh", "-c", f"echo ran | tee -a /log; {IDLE[2]}")
    wait_until(lambda: docker(lab, "logs", name).stdout)
    assert "ran\n" in lab.docker("cp", f"{name}:/log", "-").ok()
    assert lab.docker("restart", "-t", "0", name).status != 0
    await_supervisors(lab)
    assert lab.docker("start", "-a", name).status != 0
    lab.docker("cp", f"{name}:/log", "copy").ok()
    assert (lab.repo / "copy").read_text() == "ran\n"
    docker(lab, "start", name).ok()


def test_a_sandbox_cannot_learn_the_name_by_which_init_starts(lab):
    """With it and a link in its writable root, it could run a program of its own as process 1."""
    name = sandbox(lab, "--read-only=false", DEBIAN, *IDLE)
    secret = lab.inspect(name)["Config"]["Entrypoint"][0].rpartition("-")[2][:8]
    look = ("ls -l /run/claude-sandbox /proc/[0-9]*/exe; cd /proc/1; "
            "cat cmdline comm status sched mountinfo task/*/comm")
    for _ in range(2):
        seen = docker(lab, "exec", name, "sh", "-c", look).stdout
        assert "/run/claude-sandbox/init" in seen and secret not in seen
        pid = lab.inspect(name)["State"]["Pid"]
        with open(f"/proc/{pid}/maps") as maps, open(f"/proc/{pid}/mem", "rb") as memory:
            (stack,) = [line.split()[0] for line in maps if "[stack]" in line]
            start, end = (int(address, 16) for address in stack.split("-"))
            memory.seek(start)
            assert secret.encode() not in memory.read(end - start)
        docker(lab, "restart", "-t", "0", name).ok()


def test_a_record_counts_only_for_its_own_container(lab):
    name = sandbox(lab, "--allow", "stranger.example", DEBIAN, "echo", "ran", **ONCE)
    other = sandbox(lab, DEBIAN, "echo", "ran", **ONCE)
    first, second = (lab.state / "containers" / session for session in lab.sessions())
    shutil.copy(first / "record.json", second)
    assert_refused(lab, other, "no record")
    shutil.rmtree(first)
    assert_refused(lab, name, "an earlier version")
    assert len(lab.sessions()) == 2


def supervisor_of(lab):
    with socket.socket(socket.AF_UNIX) as control:
        folder = os.open(lab.state / "run" / lab.sessions()[-1], os.O_PATH)
        control.connect(f"/proc/self/fd/{folder}/control")
        os.close(folder)
        return struct.unpack("3i", control.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]


def test_it_comes_back_after_a_crash_without_its_folder_its_tag_or_its_executable(lab):
    tag, gone = f"lab-moved-{lab.folder.name}", lab.mkdir("gone")
    earlier = lab.write(lab.home / "earlier/claude-sandbox", lab.binary.read_bytes(), 0o755)
    lab.docker("tag", DEBIAN, tag).ok()
    try:
        lab.execute([earlier, "docker", "run", "-d", "--name", tag, tag, *IDLE], cwd=gone).ok()
    finally:
        lab.docker("rmi", tag).ok()
    earlier.unlink()
    gone.rmdir()
    for paused in [False, True]:
        if paused:
            lab.docker("pause", tag).ok()
        kill_and_wait(supervisor_of(lab))
        if paused:
            docker(lab, "run", "--rm", DEBIAN, "true").ok()
        wait_until(lambda: not is_running(lab, tag))
        docker(lab, "start", tag).ok()
        assert docker(lab, "exec", tag, "echo", "back").ok() == "back\n"


class RefusesToKill(Relay):
    def _pass_on(self, head, requests, client, engine):
        if b"/kill" in head:
            client.sendall(b"HTTP/1.1 500 Busy\r\nContent-Length: 0\r\n\r\n")
        else:
            super()._pass_on(head, requests, client, engine)


def test_a_paused_orphan_that_the_engine_did_not_kill_is_not_forgotten(lab):
    name = sandbox(lab, DEBIAN, *IDLE)
    lab.docker("pause", name).ok()
    kill_and_wait(supervisor_of(lab))
    with RefusesToKill(lab):
        docker(lab, "run", "--rm", DEBIAN, "true").ok()
    assert is_running(lab, name)
    docker(lab, "run", "--rm", DEBIAN, "true").ok()
    assert not is_running(lab, name) and not list(lab.state.glob("run/*"))


@pytest.mark.parametrize("way", ["alias", "real", "itself"])
def test_the_record_goes_with_the_container(lab, way):
    stays = sandbox(lab, DEBIAN, "true", **ONCE)
    kept = records(lab)
    name = sandbox(lab, *["--rm"] * (way == "itself"), DEBIAN, *IDLE, verb=["create"])
    docker(lab, "start", name).ok()
    assert len(records(lab)) == 2
    if way == "alias":
        assert docker(lab, "rm", "-f", name).ok() == name + "\n"
    elif way == "real":
        lab.docker("rm", "-f", name).ok()
        docker(lab, "start", "-a", stays).ok()
    else:
        assert_refused(lab, name, "would remove it", "restart")
        lab.docker("stop", "-t", "0", name).ok()
        wait_until(lambda: len(records(lab)) == 1)
    assert records(lab) == kept
