"""Each protection of the container, observed from inside."""
import json
import os
import shlex
from pathlib import Path

import pytest

from lab import wait_until

PROBE = """
import ctypes, errno, os, socket, sys
libc = ctypes.CDLL(None, use_errno=True)
def call(*words):
    return "ok" if libc.syscall(*words) >= 0 else errno.errorcode[ctypes.get_errno()]
print(eval(sys.argv[1]))
"""


@pytest.fixture(scope="module")
def box(module_lab):
    module_lab.write("probe.py", PROBE)
    return module_lab.session("--memory", "1g", "--cpus", "1.5")


def status_of(box, pid="self"):
    lines = box.sh(f"cat /proc/{pid}/status").ok().splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def cgroup(box, *files):
    return box.sh(" || ".join(f"cat /sys/fs/cgroup/{name} 2>/dev/null" for name in files)).ok()


def test_no_capabilities_and_no_way_to_gain_them(box):
    for pid in ("self", "1"):
        status = status_of(box, pid)
        assert {status[kind] for kind in ("CapPrm", "CapEff", "CapBnd", "CapAmb")} == {"0" * 16}
        assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")


# Numbers are x86-64's. Outside the profile, each of these succeeds or fails for another reason.
@pytest.mark.parametrize("expression, result", [
    ("call(272, 0x10000000)", "EPERM"),                 # unshare(CLONE_NEWUSER)
    ("call(56, 0x10000011, 0, 0, 0, 0)", "EPERM"),      # clone(CLONE_NEWUSER)
    ("call(435, 0, 0)", "ENOSYS"),                      # clone3
    ("call(308, -1, 0)", "EPERM"),                      # setns
    ("call(165, 0, 0, 0, 0, 0)", "EPERM"),              # mount
    ("call(321, 999, 0, 0)", "EPERM"),                  # bpf
    ("call(425, 1, 0)", "EPERM"),                       # io_uring_setup
    ("call(250, 0, -3, 0)", "EPERM"),                   # keyctl
    ("call(298, 0, 0, 0, 0, 0)", "EPERM"),              # perf_event_open
    ("call(438, -1, 0, 0)", "EPERM"),                   # pidfd_getfd
    ("call(41, 40, 1, 0)", "EPERM"),                    # socket(AF_VSOCK)
    ("call(41, 38, 5, 0)", "EPERM"),                    # socket(AF_ALG)
    ("call(41, 2, 1, 0)", "ok"),                        # socket(AF_INET)
    ("call(101, 0, 0, 0, 0)", "ok"),                    # ptrace(PTRACE_TRACEME)
    ("call(135, 0x40000)", "ok"),                       # personality, as gdb sets it
    ("call(239, 0, 0, 0, 0, 0) != 'EPERM'", "True"),    # get_mempolicy, for CUDA
])
def test_the_seccomp_profile(box, expression, result):
    assert box.sh(f"python3 probe.py {shlex.quote(expression)}").ok().strip() == result


def test_only_the_workspace_the_home_and_temporary_folders_take_writes(box):
    for path in ("/x", "/usr/bin/x", "/etc/passwd", "/etc/hosts", "/run/claude-sandbox/x"):
        assert "Read-only file system" in box.sh(f"touch {path}").stderr
    box.sh("touch ./x ~/x /tmp/x /var/tmp/x $TMPDIR/x /dev/shm/x").ok()
    assert box.sh("touch /run/claude-sandbox-link/x").status != 0


@pytest.mark.parametrize("folder, size", [("/tmp", 2 << 30), ("/var/tmp", 1 << 30)])
def test_temporary_folders_are_small_and_run_nothing(box, folder, size):
    assert int(box.sh(f"df -B1 --output=size {folder} | tail -1").ok()) == size
    assert box.sh(f"cp /bin/true {folder}/t && {folder}/t").status == 126
    assert "nosuid" in box.sh(f"grep ' {folder} ' /proc/mounts").ok()
    box.sh("cp /bin/true $TMPDIR/t && $TMPDIR/t").ok()


def test_the_limits_are_the_kernels(box):
    assert int(cgroup(box, "memory.max", "memory/memory.limit_in_bytes")) == 1 << 30
    swap = cgroup(box, "memory.swap.max", "memory/memory.memsw.limit_in_bytes")
    assert int(swap) in (0, 1 << 30)
    assert cgroup(box, "cpu.max", "cpu/cpu.cfs_quota_us").split()[0] == "150000"
    assert int(cgroup(box, "pids.max", "pids/pids.max")) >= 4096


def test_a_thousand_threads_and_shared_memory_fit(box):
    box.sh("""python3 -c '
import threading
from multiprocessing import shared_memory
done = threading.Event()
threads = [threading.Thread(target=done.wait) for _ in range(1000)]
[thread.start() for thread in threads]
done.set()
block = shared_memory.SharedMemory(create=True, size=512 << 20)
block.buf[::4096] = bytes(131072)
block.close()
block.unlink()'""").ok()


def test_the_only_interface_is_loopback(box):
    up = box.sh("grep -lv down /sys/class/net/*/operstate").ok().split()
    assert up == ["/sys/class/net/lo/operstate"]
    assert box.sh("tail -n +2 /proc/net/route").ok() == ""


def test_the_user_is_claude_with_the_launchers_ids(box, module_lab):
    assert box.sh("id -un; id -u; id -g; echo $HOME").ok().split() == [
        "claude", str(module_lab.uid), str(module_lab.gid), "/home/claude"]
    box.sh("touch mine").ok()
    wait_until((module_lab.repo / "mine").exists)
    assert (module_lab.repo / "mine").stat().st_uid == module_lab.uid


def test_init_is_out_of_reach(box):
    assert box.sh("ls /proc/1/fd").status != 0
    # Opening is what needs the right. A read at offset 0 fails for everyone: nothing is mapped.
    assert "Permission denied" in box.sh("head -c0 /proc/1/mem").stderr
    box.sh("head -c0 /proc/self/mem").ok()
    assert box.sh("python3 probe.py 'call(101, 16, 1, 0, 0)'").ok().strip() == "EPERM"
    threads = box.sh("ls /proc/1/task").ok().split()
    assert len(threads) == 2
    for thread in threads:
        assert "not permitted" in box.sh(f"prlimit --pid {thread} --nofile=0:0").stderr
    box.sh("prlimit --pid $$ --nofile=100:100").ok()
    box.sh("for name in KILL STOP TERM; do kill -$name $(ls /proc/1/task); done")
    assert box.sh("echo alive").ok() == "alive\n"
    assert sorted(box.sh("ls /proc/self/fd").ok().split()) == ["0", "1", "2", "3"]


def logs_and_sockets(box):
    """What the sandbox's user can reach. It passes over closed folders, so any error is real."""
    return box.sh("find / -path /proc -prune -o -path /sys -prune -o -path /usr -prune "
                  "-o -type d ! \\( -readable -executable \\) -prune "
                  "-o \\( -name events.jsonl -o -type s \\) -print").ok().split()


def test_the_logs_and_the_engine_are_nowhere_inside(box):
    assert logs_and_sockets(box) == []
    box.sh("""touch /tmp/events.jsonl && python3 probe.py 'socket.socket(1).bind("/tmp/s")'""").ok()
    planted = logs_and_sockets(box)
    box.sh("rm /tmp/events.jsonl /tmp/s").ok()
    assert sorted(planted) == ["/tmp/events.jsonl", "/tmp/s"]


def test_root_takes_the_workspaces_owner(lab):
    out = lab.sh("id -u; touch made ~/made; git status -s", root=True).ok()
    assert out.split() == [str(lab.uid), "??", "made"]
    assert (lab.repo / "made").stat().st_uid == lab.uid


def test_root_works_in_roots_own_workspace(root_lab):
    assert root_lab.sh("id -un; id -u; touch made ~/made").ok().split() == ["claude", "0"]
    assert "Done" in root_lab.claude().ok()


def test_a_capability_is_an_explicit_logged_choice(lab):
    result = lab.sh("grep -E 'CapEff|CapBnd' /proc/self/status", "--cap-add", "net_raw")
    assert [int(word, 16) for word in result.ok().split()[1::2]] == [0, 1 << 13]
    assert "NET_RAW has no effect" in result.stderr
    ready, = lab.events(type="session", action="ready")
    assert (ready["cap_add"], ready["level"]) == (["NET_RAW"], "WARN")


def test_what_opens_the_sandbox_needs_a_permit(lab):
    socket = lab.env["DOCKER_HOST"].removeprefix("unix://")
    for flags, cause in [(["--cap-add", "SYS_ADMIN"], "would open the sandbox"),
                         (["-v", "/:/host:ro"], "the whole host"),
                         (["-v", f"{socket}:/s"], "engine's socket"),
                         (["-v", f"{os.path.dirname(socket)}:/s:ro"], "engine's socket"),
                         (["-v", ".:/app"], "git hooks"),
                         (["-v", "./.git/hooks:/app"], "git hooks"),
                         (["-v", f"{lab.home}:/h:ro"], "its own logs")]:
        result = lab.sh("true", *flags)
        assert result.status == 125 and cause in result.stderr and "permit" in result.stderr
    lab.configure({"security": {"permit": ["SYS_ADMIN"]}})
    lab.sh("true", "--cap-add", "SYS_ADMIN").ok()


def test_a_link_in_the_workspace_leads_no_mount_out(lab):
    lab.write(lab.home / "private/secret", "secret")
    lab.write("data/file", "shared")
    lab.host("ln -s ../private link").ok()
    lab.host("ln -s data/../.git inner; ln -s project ../other-name").ok()
    for source in ("./link", "./inner", "../other-name/link"):
        result = lab.sh("ls /mnt", "-v", f"{source}:/mnt:ro")
        assert result.status == 125 and "link in the workspace" in result.stderr
    assert lab.sh("cat /mnt/file", "-v", "./data:/mnt").ok() == "shared"


def test_no_mount_point_is_made_in_the_repository_or_through_a_link(lab):
    notes = lab.write(lab.home / "CLAUDE.md", "notes")
    assert lab.sh("cat new", "-v", f"{notes}:{lab.workspace}/new").ok() == "notes"
    lab.sh(f"ln -s {lab.workspace}/new ~/.claude/CLAUDE.md").ok()
    lab.configure({"claude": {"import": [str(notes)]}})
    assert "cannot make the mount point" in lab.sh("true").stderr
    assert lab.git("status", "--short") == ""


def test_the_host_runs_no_program_from_the_workspace(lab):
    for folder in (lab.repo / ".venv/bin", lab.home / "bin"):
        lab.write(folder / "tell", f"#!/bin/sh\npwd > {folder}/ran\n", mode=0o755)
    lab.configure({"monitor": {"command": ["tell"], "on_warn": "notify"}})
    box = lab.session(env={"PATH": f"{lab.repo}/.venv/bin:{lab.home}/bin:/usr/bin:/bin"})
    box.sh("git remote add other https://git.invalid").ok()
    ran = lab.home / "bin/ran"
    assert wait_until(lambda: ran.exists() and ran.read_text()) == "/\n"
    assert not (lab.repo / ".venv/bin/ran").exists()
    lab.configure({"monitor": {"command": ["sh", f"{lab.repo}/.venv/bin/tell"]}})
    assert "move it out of the workspace" in lab.sh("true").stderr


@pytest.mark.parametrize("folder", ["{repo}/.venv/bin", "{home}/links"])
@pytest.mark.parametrize("words, shown", [(["diff"], "+changed"),
                                          (["run", "--", "cat", "README.md"], "changed")])
def test_nor_its_git_where_the_system_has_none(lab, folder, words, shown):
    lab.sh("echo changed >README.md").ok()
    lab.write(lab.home / "bin/git", Path("/usr/bin/git").read_bytes(), mode=0o755)
    planted = lab.write(".venv/bin/git", f"#!/bin/sh\ntouch {lab.home}/ran\n", mode=0o755)
    (lab.mkdir(lab.home / "links") / "git").symlink_to(planted)
    first = folder.format(repo=lab.repo, home=lab.home)
    result = lab.cli_after_mounts("mount --bind /dev/null /usr/bin/git", *words, env={
        "PATH": f"{first}:{lab.home}/bin:/usr/bin:/bin"})
    assert not (lab.home / "ran").exists() and shown in result.ok()


def test_nor_a_docker_that_is_linked_into_the_project(lab):
    planted = lab.write("docker", f"#!/bin/sh\ntouch {lab.home}/planted\nexit 1\n", mode=0o755)
    lab.write(lab.home / "bin/docker", f"#!/bin/sh\ntouch {lab.home}/own\nexit 1\n", mode=0o755)
    (lab.mkdir(lab.home / "links") / "docker").symlink_to(planted)
    lab.sh("true", "--image", "registry.example/absent", env={
        "PATH": f"{lab.home}/links:{lab.home}/bin:/usr/bin:/bin"})
    assert (lab.home / "own").exists() and not (lab.home / "planted").exists()


def test_nor_one_from_a_writable_mount(lab):
    tool = lab.write(lab.home / "tools/tell", "#!/bin/sh\n", mode=0o755)
    lab.configure({"monitor": {"command": [str(tool)]}})
    mount = f"{tool.parent}:/tools"
    assert "which the sandbox can change" in lab.sh("true", "-v", mount).stderr
    assert "which the sandbox can change" in \
        lab.cli("docker", "run", "--rm", "-v", mount, "claude-sandbox", "true").stderr
    lab.sh("true", "-v", f"{mount}:ro").ok()


def test_a_named_volume_is_checked_as_the_host_folder_behind_it(lab):
    for folder, status in [(lab.mkdir(lab.home / "data"), 0), (lab.home, 125)]:
        volume = lab.docker("volume", "create", "-o", "type=none", "-o", "o=bind",
                            "-o", f"device={folder}").ok().strip()
        try:
            assert lab.sh("test -d /data", "-v", f"{volume}:/data").status == status
        finally:
            lab.docker("volume", "rm", volume)


HARDENING = ("CapAdd CapDrop ReadonlyRootfs Memory MemorySwap NanoCpus PidsLimit ShmSize Tmpfs "
             "NetworkMode IpcMode PidMode UsernsMode Privileged AutoRemove LogConfig Devices "
             "DeviceRequests MaskedPaths ReadonlyPaths").split()


def hardening_of(container):
    host = container["HostConfig"]
    found = {key: host.get(key) or None for key in HARDENING}
    found["CapAdd"] = [name.removeprefix("CAP_") for name in host["CapAdd"]]
    found["Tmpfs"] = {path: found["Tmpfs"][path] for path in ("/tmp", "/var/tmp")}
    found["SecurityOpt"] = [json.loads(option[8:]) if option.startswith("seccomp=") else option
                            for option in host["SecurityOpt"]]
    found["Mounts"] = {(mount["Source"], mount["Destination"], mount["RW"])
                       for mount in container["Mounts"]
                       if mount["Destination"] in ("/mnt", "/home/claude")}
    return {**found, **{key: container["Config"][key] for key in ("User", "WorkingDir")},
            "AppArmor": container["AppArmorProfile"]}


def test_args_and_run_make_the_same_container(lab):
    odd = lab.mkdir(lab.home / "a \"b\", 'c' $d")
    flags = ["--memory", "1g", "--pids-limit", "300", "--cap-add", "CHOWN", "-v", f"{odd}:/mnt:ro"]
    box = lab.session(*flags)
    through_api = hardening_of(lab.inspect())
    box.finish()

    name = f"args-{lab.folder.name}"
    printed = lab.cli("args", *flags, "--name", name, "--", "bash", "-c", "id -u; read -r _")
    assert "no network, no audit" in printed.stderr
    pasted = lab.spawn(["bash", "-c", printed.ok()])
    pasted.expect(str(lab.uid))
    through_cli = hardening_of(json.loads(lab.docker("inspect", name).ok())[0])
    pasted.send("\n")
    pasted.wait().ok()
    assert through_cli == through_api
    assert json.loads(lab.cli("args", "--json").ok()) == shlex.split(lab.cli("args").ok())
