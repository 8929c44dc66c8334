"""Sessions as pods, on a real cluster, for a user who has a small role and no Docker engine."""
import contextlib
import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from lab import bash, wait_until
from lab.cluster import BUSYBOX, NODE, PODS, RULES, Cluster
from lab.sides import await_file, await_inside

KUBE = ("--kube", "lab")

# Prints the number and the errno of each call that a filter refuses. The arguments are valid for
# none, and each is made in a child, which may therefore exit, block or be killed. Which errno
# the newest calls get depends on the version of each side's libseccomp.
REFUSED_CALLS = """
import ctypes, errno, os, signal, socket
libc = ctypes.CDLL(None, use_errno=True)
SYNC = 162 if os.uname().machine == "x86_64" else 81  # which would wait for every disk
for number in sorted(set(range(480)) - {SYNC}):
    if (child := os.fork()) == 0:
        signal.setitimer(signal.ITIMER_REAL, 2)
        ctypes.set_errno(0)
        libc.syscall(number, *[ctypes.c_long(-1)] * 6)
        os._exit(ctypes.get_errno())
    if (code := os.waitpid(child, 0)[1] >> 8) in (errno.EPERM, errno.ENOSYS):
        print(number, code if number <= 449 else "refused", flush=True)
for family in range(46):
    print("family", family, libc.socket(family, socket.SOCK_DGRAM, 0) < 0 and ctypes.get_errno())
print("unshare", libc.unshare(0x10000000), ctypes.get_errno())
"""


@pytest.fixture(scope="module")
def cluster(bench):
    with contextlib.closing(Cluster(bench)) as cluster:
        yield cluster


def configure(lab, **settings):
    config = lab.home / ".config/claude-sandbox/config.json"
    lab.configure({"kubernetes": {**json.loads(config.read_text())["kubernetes"], **settings}})


def await_nothing_left(cluster, namespace):
    wait_until(lambda: not cluster.leftovers(namespace),
               lambda: f"the end of {cluster.leftovers(namespace)}")


def test_claude_code_works_in_a_pod(lab, cluster):
    namespace = cluster.admit(lab, rules=RULES[:-1])
    result = lab.claude(bash("echo made > made.txt && git add . && git commit -qm 'From a pod'"),
                        flags=KUBE)
    result.ok()
    assert "its network interface removed" in result.stderr
    assert lab.git("log", "-1", "--format=%s") == "From a pod"
    assert (lab.repo / "made.txt").read_text() == "made\n"
    assert lab.model.requests[-1].headers["x-api-key"] == lab.api_key
    await_nothing_left(cluster, namespace)
    assert not list(lab.state.glob("jobs/*")) and not list(lab.state.glob("run/*"))


def test_a_live_pod_is_confined_and_every_command_reaches_it(lab, cluster):
    under_docker = lab.cli("run", "--", "python3", "-c", REFUSED_CALLS).ok().splitlines()
    assert "unshare -1 1" in under_docker
    namespace = cluster.admit(lab)
    data = lab.mkdir(lab.folder / "data")
    lab.write(data / "part/table.csv", "1,2\n")
    storage = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    cluster.create(
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": namespace},
         "spec": {**storage, "capacity": {"storage": "1Mi"}, "hostPath": {"path": str(data)}}},
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim",
         "metadata": {"name": "data", "namespace": namespace},
         "spec": {**storage, "volumeName": namespace,
                  "resources": {"requests": {"storage": "1Mi"}}}})
    configure(lab, volumes=["data/part:/data:ro", "data:/all"])
    lab.serve("docs.example", lambda request: "the docs")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    session = lab.session("--kube", f"lab/{namespace}", "--read", "docs.example", "-m", "512m",
                          "--shm-size", "8m", "-e", "NOTE=private $(HOME) $$", "-p", f"{port}:80")

    (pod,) = cluster.get(namespace, "pods")
    assert "private" not in json.dumps(pod) and "$script" not in json.dumps(pod)
    log = pod["spec"]["containers"][1]["terminationMessagePath"]
    assert "Permission denied" in session.sh(f"chmod 700 $(dirname {log}); echo x >{log}").stderr
    assert 8192 < int(session.sh("ulimit -Hu").ok()) < 2 * 8192
    assert session.sh('echo "$NOTE"; env | grep -c KUBERNETES').stdout == "private $(HOME) $$\n0\n"
    assert session.sh("ls /sys/class/net").ok().split() == ["lo"]
    assert session.sh(f"curl -sSk https://{NODE}:6443").status == 7
    assert session.sh("curl -sS https://docs.example").ok() == "the docs"
    assert session.sh("ls /var/run/secrets").status != 0
    assert "Read-only file system" in session.sh("touch /usr/x").stderr
    assert session.sh("grep CapBnd /proc/self/status").ok().split()[1] == "0" * 16
    assert session.sh("df --output=size -BM /dev/shm").ok().split()[1] == "8M"
    assert session.sh("python3 -c 'b\"x\" * (1 << 30)'").status == 128 + signal.SIGKILL
    assert session.sh("cat /data/table.csv /all/part/table.csv").ok() == "1,2\n" * 2
    assert "Read-only file system" in session.sh("touch /data/x").stderr
    assert lab.cli("shell", "--", "python3", "-c", REFUSED_CALLS).ok().splitlines() == under_docker

    lab.write("inward.txt", "in")
    await_inside(session, "cat inward.txt", "in")
    session.sh("printf out > outward.txt; python3 -m http.server 80 &>/dev/null &")
    await_file(lab.repo / "outward.txt", "out")
    wait_until(lambda: lab.host(f"curl -s localhost:{port}/outward.txt").stdout == "out")
    assert lab.sessions()[-1] in lab.cli("ps").ok()
    assert "docs.example" in lab.cli("logs").ok()

    (carrier,) = [pid for pid in children_of(session.pid)
                  if b"--join" in read_unless_gone(f"/proc/{pid}/cmdline")]
    os.kill(carrier, signal.SIGKILL)
    lab.await_event(type="session", action="link-up")
    assert session.sh("echo back").ok() == "back\n"

    session.signal(signal.SIGKILL)
    await_nothing_left(cluster, namespace)


def children_of(pid):
    return [int(child) for task in Path(f"/proc/{pid}/task").iterdir()
            for child in read_unless_gone(task / "children").split()]


def cut_power(launcher):
    """Leaves nothing of the launcher's that could clear up."""
    launcher.signal(signal.SIGSTOP)
    for pid in [*children_of(launcher.pid), launcher.pid]:
        os.kill(pid, signal.SIGKILL)
    launcher.wait()


def read_unless_gone(path):
    """The supervisor's threads and its runs of git come and go."""
    try:
        return Path(path).read_bytes()
    except (FileNotFoundError, ProcessLookupError):
        return b""


def test_a_detached_pod_needs_no_bash_and_is_stopped_in_place_of_a_pause(lab, cluster):
    namespace = cluster.admit(lab)
    lab.configure({"monitor": {"on_critical": "pause"}})
    started = lab.pty("run", "-d", "--clone", *KUBE, "--image", BUSYBOX, "--",
                      "sh", "-c", 'echo "$0"; read -r _; /bin/echo $(cat ~/.git-credentials)',
                      "$(HOME) $$")
    started.wait().ok()
    terminal = lab.pty("attach", answers=True)
    terminal.expect(r"\$\(HOME\) \$\$")
    terminal.send("\n")
    assert "cannot be paused" in lab.await_event(type="session", action="end")["reason"]
    await_nothing_left(cluster, namespace)


def test_a_policy_will_do_only_if_it_is_enforced_and_no_other_opens_it(lab, cluster):
    unenforced, opened = cluster.admit(lab, "baseline"), cluster.admit(lab, "baseline")
    sound = cluster.admit(lab, "restricted")
    result = lab.sh("echo ran", *KUBE)
    assert result.status == 125 and "set kubernetes.accept_policy" in result.stderr
    configure(lab, accept_policy=True)
    lab.serve("docs.example", lambda request: "the docs")
    cluster.create(*({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy",
                      "metadata": {"name": "welcome", "namespace": namespace},
                      "spec": {"podSelector": selector, "ingress": [{}]}}
                     for namespace, selector in [(opened, {}),
                                                 (sound, {"matchLabels": {"app": "web"}})]))
    script = f"curl -sS https://docs.example; curl -sSk -m 20 https://{NODE}:6443; echo $?"

    with cluster.enforcing(opened, sound):
        launchers = [lab.start("run", "--clone", "--kube", f"lab/{namespace}", "--read",
                               "docs.example", "--", "bash", "-c", script, stdin=subprocess.DEVNULL)
                     for namespace in (unenforced, opened, sound)]
        *refused, result = [launcher.wait() for launcher in launchers]
    assert [(each.status, each.stdout) for each in refused] == [(125, "")] * 2, refused
    assert f"the pod has a way out: {NODE} " in refused[0].stderr
    assert '"welcome" lets it through' in refused[1].stderr
    assert result.ok() == "the docs7\n" and "deny-all NetworkPolicy" in result.stderr
    assert "proof that the policy stops UDP" in result.stderr
    # The runtime's own profile must not blind init.
    assert [event["address"] for event in lab.events(action="raw")] == [NODE]
    for namespace in unenforced, opened, sound:
        await_nothing_left(cluster, namespace)


def test_silence_from_addresses_that_never_answered_proves_nothing(lab, cluster):
    cluster.admit(lab, "baseline")
    configure(lab, accept_policy=True)
    cluster.drop_from(PODS)
    try:
        result = lab.sh("echo ran", *KUBE)
    finally:
        cluster.drop_from()
    assert result.status == 125 and "no server of the cluster answers" in result.stderr


def test_a_pending_pod_says_why_and_goes_with_its_launcher(lab, cluster):
    namespace = cluster.admit(lab)
    launcher = lab.start("run", *KUBE, "--gpus", "2", "--", "true")
    launcher.expect_stderr("waiting for the pod: Unschedulable.*Insufficient nvidia.com/gpu")
    launcher.signal(signal.SIGINT)
    assert launcher.wait().status == 128 + signal.SIGINT
    await_nothing_left(cluster, namespace)

    configure(lab, node_selector=["pool=none"])
    launcher = lab.start("run", *KUBE, "--", "true")
    launcher.expect_stderr("didn't match Pod's node affinity/selector")
    launcher.signal(signal.SIGKILL)
    await_nothing_left(cluster, namespace)

    launcher = lab.start("run", *KUBE, "--", "true")
    launcher.expect_stderr("didn't match")
    cut_power(launcher)
    assert "Job" in cluster.leftovers(namespace)

    cluster.kubectl("create", "quota", "none", "--hard=pods=0", "-n", namespace)
    wait_until(lambda: cluster.get(namespace, "quota")[0]["status"])
    configure(lab, start_timeout="1s")
    result = lab.sh("true", *KUBE)
    assert result.status == 125 and "start_timeout: exceeded quota: none" in result.stderr
    await_nothing_left(cluster, namespace)


def pretend_kubectl(lab, script):
    """In place of a cluster. The script gets the verb as $3, and each call is listed in a file."""
    calls = lab.write(lab.home / "calls", "")
    lab.write(lab.home / "bin/kubectl", f"""#!/bin/sh
echo "$*" >>{calls}
[ "$1" != config ] || exec echo '{{"contexts": [{{"name": "lab"}}]}}'
{script}
""", 0o755)
    lab.env["PATH"] = f"{lab.home}/bin:{lab.env['PATH']}"
    lab.configure({"kubernetes": {"image": BUSYBOX}})
    return calls


@pytest.mark.parametrize("key", [signal.SIGINT, signal.SIGQUIT], ids=["ctrl-c", "ctrl-backslash"])
def test_a_key_ends_the_wait_for_a_cluster_that_does_not_answer(lab, key):
    calls = pretend_kubectl(lab, "exec sleep 600")
    launcher = lab.start("run", *KUBE, "--", "true")
    wait_until(lambda: "--dry-run" in calls.read_text())
    launcher.signal(key)
    result = launcher.wait()
    assert result.status == 128 + key and "took too long" not in result.stderr


def test_the_clusters_words_become_no_option_and_no_terminal_control(lab):
    pod = {"metadata": {"name": "--profile=cpu"}, "status": {"initContainerStatuses": [
        {"name": "prepare", "state": {"terminated": {"exitCode": 0}}}]}}
    calls = pretend_kubectl(lab, f"""case $3 in
        create) cat;;
        get) echo '{json.dumps(pod)}'; exec sleep 600;;
        exec) printf 'forbidden \\033[2J' >&2; exit 1;;
        esac""")
    result = lab.sh("true", *KUBE)
    assert result.status == 125 and "forbidden" in result.stderr and "\033" not in result.stderr
    assert "--profile=cpu" in calls.read_text()
    assert "--profile=cpu" not in calls.read_text().split()


def test_a_pod_whose_machine_is_gone_ends_and_the_cluster_removes_it(lab, cluster):
    namespace = cluster.admit(lab)
    lab.configure({"kubernetes": {"image": BUSYBOX}, "engine": {"link_timeout": "5s"}})
    launcher = lab.start("run", *KUBE, "--", "sh", "-c", "echo up; sleep 600")
    launcher.expect("up")
    cut_power(launcher)
    await_nothing_left(cluster, namespace)


def test_an_image_without_a_shell_is_watched_and_its_loss_is_told(lab, cluster):
    namespace = cluster.admit(lab)
    image = "registry.example/bare:1"
    cluster.add_image(image, {"bin/busybox": Path("/bin/busybox").read_bytes()},
                      {"Entrypoint": ["/bin/busybox", "false"], "Cmd": ["x"], "Env": ["PATH=/bin"]})
    launcher = lab.start("run", *KUBE, "--image", image, "--name", namespace, "--",
                         "busybox", "sh", "-c", "echo up; busybox sleep 600")
    launcher.expect("up")
    lab.tmux("watch", size=(120, 24)).expect(namespace)
    (pod,) = cluster.get(namespace, "pods")
    # As when a node fails: its container ends with no word, and the sandbox's follows.
    sidecar = pod["status"]["containerStatuses"][1]
    assert sidecar["name"] == "sidecar"
    cluster.kill(sidecar["containerID"])
    result = launcher.wait()
    assert result.status != 0 and "may have gone with its pod" in result.stderr
    await_nothing_left(cluster, namespace)


def test_what_cannot_work_is_named(lab, cluster):
    namespace = cluster.admit(lab)

    def refusal(*flags):
        result = lab.sh("true", *flags)
        assert result.status == 125
        return result.stderr

    assert "cannot pull the image: InvalidImageName" in refusal(*KUBE, "--image", "Capital:1")
    assert 'no context "other"; it has lab' in refusal("--kube", "other")
    assert "cannot create resource \"pods\"" in refusal("--kube", "lab/default")
    assert "kubernetes.volumes" in refusal(*KUBE, "-v", f"{lab.mkdir(lab.home / 'data')}:/data")
    assert "by number" in refusal(*KUBE, "--gpus", "all")
    configure(lab, runtime_class="absent")
    assert 'RuntimeClass "absent" not found' in refusal(*KUBE)
    lab.env["KUBECONFIG"] = str(lab.write("kubeconfig", (lab.home / ".kube/config").read_text()))
    assert "move it out of the workspace" in refusal(*KUBE)
    lab.configure({})
    assert "docker push" in refusal(*KUBE)
    await_nothing_left(cluster, namespace)


def test_args_prints_a_pod_that_the_cluster_takes(lab, cluster):
    namespace = cluster.admit(lab)
    configure(lab, tolerations=["gpu=yes:NoSchedule", "spot"], pull_secrets=["registry"])
    lab.write(".claude-sandbox.json", json.dumps({"kubernetes": {"volumes": ["payroll:/payroll"]}}))
    printed = lab.cli("args", *KUBE, "--gpus", "1", "--cpus", "16").ok()
    assert "payroll" not in printed
    pod = json.loads(cluster.kubectl("create", "-n", namespace, "--dry-run=server", "-o", "json",
                                     "-f", "-", input=printed))["spec"]
    assert pod["containers"][1]["resources"]["requests"] == {
        "cpu": "16", "memory": "268435456", "nvidia.com/gpu": "1"}
    assert pod["tolerations"][:2] == [
        {"key": "gpu", "operator": "Equal", "value": "yes", "effect": "NoSchedule"},
        {"key": "spot", "operator": "Exists"}]
    assert pod["imagePullSecrets"] == [{"name": "registry"}]


def test_doctor_tries_the_role_and_each_protection(lab, cluster):
    cluster.admit(lab, rules=RULES[1:])
    assert "you may not create jobs, delete jobs" in lab.cli("doctor", *KUBE).stdout
    cluster.admit(lab)
    assert "cannot be mounted noexec" in lab.cli("doctor", *KUBE).ok()
