"""Init's look at its own container, under an engine that did not make what was asked for."""
import contextlib
import io
import json
import re
import subprocess

import pytest

from lab.stand_in import Relay

# Both ends stay in the one namespace, so it leads nowhere. Neither gets a link-local address.
PAIR = ["link add one type veth peer name two",
        "link set one addrgenmode none", "link set two addrgenmode none"]


def assert_never_started(result, cause):
    assert result.status == 125 and cause in result.stderr
    assert result.stdout == ""


def leave_root_writable(host_config):
    host_config["ReadonlyRootfs"] = False


def test_a_root_that_was_left_writable_stops_the_launch(lab):
    with Relay(lab, leave_root_writable):
        assert_never_started(lab.sh("echo ran"), "did not make the root filesystem read-only")


def test_the_same_engine_starts_one_that_it_left_alone(lab):
    with Relay(lab):
        assert lab.sh("echo ran").ok() == "ran\n"


def test_a_root_that_was_asked_to_be_writable_does_not(lab):
    mounts = lab.cli("docker", "run", "--rm", "--read-only=false", "claude-sandbox",
                     "grep", " / ", "/proc/mounts").ok()
    assert mounts.split()[3].startswith("rw,")


class JoiningRelay(Relay):
    """Gives each new container the network of `holder`."""

    def __init__(self, lab, holder):
        super().__init__(lab, lambda config: config.update(NetworkMode=f"container:{holder}"))

    def _pass_on(self, head, requests, *peers):
        if b"/containers/create" in head:
            body = json.loads(requests.read(int(re.search(rb"(?i)content-length: (\d+)", head)[1])))
            del body["Hostname"], body["NetworkDisabled"]  # either rules that out
            requests = io.BytesIO(json.dumps(body, separators=",:").encode())
        super()._pass_on(head, requests, *peers)


@contextlib.contextmanager
def engine_with_network(lab, commands):
    """Puts each sandbox in an empty network namespace, to which `ip` has done this."""
    holder = lab.docker("run", "--detach", "--rm", "--network", "none", "--entrypoint", "sleep",
                        "claude-sandbox", "300").ok().strip()
    try:
        pid = lab.inspect(holder)["State"]["Pid"]
        script = "echo 0 > /proc/sys/net/ipv6/conf/default/disable_ipv6 && ip -batch -"
        subprocess.run(["nsenter", f"--net=/proc/{pid}/ns/net", "sh", "-c", script],
                       input="\n".join(commands) + "\n", text=True, check=True)
        with JoiningRelay(lab, holder):
            yield
    finally:
        lab.docker("rm", "--force", holder)


@pytest.mark.parametrize("commands", [
    pytest.param(["address add 2001:db8::2/64 dev one nodad", "link set one up"], id="IPv6 only"),
    pytest.param(["address add 2001:db8::2/64 dev one nodad"], id="IPv6 and down"),
    pytest.param(["link set one up"], id="up with no address"),
    pytest.param(["address add 192.0.2.2/24 dev one"], id="IPv4"),
])
def test_any_interface_but_loopback_stops_the_launch(lab, commands):
    with engine_with_network(lab, PAIR + commands):
        assert_never_started(lab.sh("echo ran"), "a network of loopback alone")


def test_one_that_is_down_with_no_address_does_not(lab):
    with engine_with_network(lab, PAIR):
        assert "one:" in lab.sh("cat /proc/net/dev").ok()


@pytest.mark.parametrize("rule, cause", [
    ({"names": ["socket"], "args": [{"index": 0, "op": "SCMP_CMP_EQ", "value": 16}]},  # netlink
     "cannot list the network interfaces"),
    ({"names": ["statfs"]}, "cannot tell whether the root filesystem is read-only"),
])
def test_a_check_that_cannot_read_stops_the_launch(lab, rule, cause):
    profile = lab.write(lab.home / "profile.json", json.dumps({
        "defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{**rule, "action": "SCMP_ACT_ERRNO"}]}))
    lab.configure({"security": {"seccomp_profile": str(profile)}})
    assert_never_started(lab.sh("echo ran"), cause)
