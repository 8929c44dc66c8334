"""Rootless Docker and Podman, started for the tests inside the lab's namespaces.

Their images are kept between runs, below CACHE. The lab's user gets subordinate ids from files
that only the lab's own mount namespace has.
"""
import contextlib
import copy
import fcntl
import functools
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from .bench import GROUP_ID, USER_ID, USER_NAME
from .disks import mounted, tmpfs
from .engine import Engine
from .images import docker
from .process import wait_until

# Another build's programs go first on this PATH. Its data is kept apart, as formats differ.
OTHER_BUILD = os.environ.get("LAB_ENGINE_PATH")
CACHE = Path("/var/tmp/claude-sandbox-" + ("alt" if OTHER_BUILD else "lab"))
ENGINE_SECRET = "made-up-password"  # in a proxy variable, of the kind that engines may hand on
PATH = ":".join(filter(None, [OTHER_BUILD, "/usr/sbin:/usr/bin:/sbin:/bin"]))

# A quarter of our image's size, so that it loads in seconds: what the tests run, with libraries.
EXTRACT = r"""
    programs=$(which bash sh cat chmod curl env getent git grep id ls mkdir rm sed sleep stty \
                     touch true claude)
    helpers=$(ls /usr/lib/git-core/git-remote-http*)
    libraries=$(ldd $programs $helpers 2>/dev/null | grep -o '/[^ ]*\.so[^ ]*')
    for path in $programs $helpers $libraries /etc/passwd /etc/group /etc/ssl/openssl.cnf; do
        for each in "$(realpath "${path%/*}")/${path##*/}" "$(realpath "$path")"; do
            while [ "$each" ]; do echo "$each"; each=${each%/*}; done
        done
    done | sort -u | tar --no-recursion -cf - -T - /bin /lib* 2>/dev/null"""


def _rootless_docker(run, data):
    (run / "daemon.json").write_text("{}")
    return ["rootlesskit", "--net=host", "--copy-up=/etc", "--copy-up=/run",
            "--propagation=rslave", f"--state-dir={run}/kit",
            "sh", "-c", 'rm -f /run/docker /run/containerd /run/xtables.lock; exec "$@"', "-",
            "dockerd", f"--config-file={run}/daemon.json", f"--host=unix://{run}/socket",
            f"--data-root={data}", "--bridge=none", "--iptables=false", "--ip6tables=false",
            "--ip-forward=false", "--ip-masq=false"]


def _podman(run, data):
    # Some test machines refuse Podman's usual, higher limits; crun refuses their mix of cgroups.
    (run / "containers.conf").write_text(
        '[containers]\ndefault_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]\n'
        '[engine]\nruntime = "runc"\n')
    return ["env", f"CONTAINERS_CONF={run}/containers.conf", "podman", f"--root={data}",
            f"--runroot={run}/c", f"--tmpdir={run}/libpod", f"--network-config-dir={run}/networks",
            "--storage-driver=overlay", "--cgroup-manager=cgroupfs", "--events-backend=file",
            "system", "service", "--time=0", f"unix://{run}/socket"]


COMMANDS = {"rootless-docker": _rootless_docker, "rootless-podman": _podman,
            "rootful-podman": _podman}


@functools.cache
def _give_subordinate_ids(bench):
    ids = bench.folder / "subordinate-ids"
    ids.write_text(f"{USER_NAME}:1000000:65536\n")
    for path in ("/etc/subuid", "/etc/subgid"):
        bench.namespaces.cover(path, ids)


class OtherEngine:
    """A running engine; its `bench` is for `Lab`.

    With `disk_size`, Docker's containers and volumes lie on a disk of their own, at `disk`.
    """

    def __init__(self, bench, name, disk_size=None):
        with contextlib.ExitStack() as self._cleanup:
            self._owner = (USER_ID, GROUP_ID) if name.startswith("rootless") else (0, 0)
            self._folder = self._take_turn(CACHE / name)
            _give_subordinate_ids(bench)
            if disk_size:
                self._add_disk(disk_size)
            self._start(name, bench.ca_file)
            self._load_image(bench.engine)
            self._cleanup = self._cleanup.pop_all()
        self.bench = copy.copy(bench)
        self.bench.engine = self.engine

    def close(self):
        self._cleanup.close()

    def _take_turn(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        os.chown(folder, *self._owner)
        fcntl.flock(self._cleanup.enter_context(open(folder / "lock", "w")), fcntl.LOCK_EX)
        return folder

    def _add_disk(self, size):
        def make(folder):
            folder.mkdir(exist_ok=True)
            os.chown(folder, *self._owner)
            return folder
        self.disk = self._cleanup.enter_context(tmpfs(make(self._folder / "disk"), size=size))
        data = make(self._folder / "data")
        for part in ("containers", "volumes"):
            source = make(self.disk / part)
            self._cleanup.enter_context(mounted(make(data / part), "--bind", source))

    def _start(self, name, ca_file):
        # Podman remembers this path, and takes an empty folder there for a restart of the machine.
        run = self._folder / "run"
        shutil.rmtree(run, ignore_errors=True)
        run.mkdir()
        os.chown(run, *self._owner)
        log = self._folder / "log"
        process = subprocess.Popen(
            COMMANDS[name](run, self._folder / "data"), cwd="/", start_new_session=True,
            env={"PATH": PATH, "HOME": str(self._folder), "XDG_RUNTIME_DIR": str(run),
                 "SSL_CERT_FILE": str(ca_file), "TMPDIR": str(run),
                 "FTP_PROXY": f"http://user:{ENGINE_SECRET}@proxy.example"},
            user=self._owner[0], group=self._owner[1], extra_groups=[], stdin=subprocess.DEVNULL,
            stdout=self._cleanup.enter_context(log.open("w")), stderr=subprocess.STDOUT)
        self._cleanup.callback(self._stop, process, run)

        def answers():
            assert process.poll() is None, f"{name} did not start:\n{log.read_text()[-3000:]}"
            with contextlib.suppress(OSError):
                return Engine(f"unix://{run}/socket").call("GET", "/version")
        print(name, wait_until(answers, name)["Version"])
        os.chown(run / "socket", self._owner[0], GROUP_ID)
        os.chmod(run / "socket", 0o660)
        self.engine = Engine(f"unix://{run}/socket")

    @staticmethod
    def _stop(process, run):
        # Rootless Podman leaves a process behind, to keep its namespaces.
        for pid_file in run.glob("libpod/**/pause.pid"):
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid_file.read_text()), signal.SIGKILL)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        process.wait(60)

    def _load_image(self, usual):
        source = usual.call("GET", "/images/claude-sandbox/json")["Id"] + EXTRACT
        stamp = self._folder / "image-source"
        if stamp.exists() and stamp.read_text() == source:
            return
        with tempfile.TemporaryFile() as layer:
            subprocess.run(["docker", "--host", usual.host, "run", "--rm", "--network=none",
                            "--log-driver=none", "--entrypoint=sh", "claude-sandbox",
                            "-c", EXTRACT], stdout=layer, check=True)
            layer.seek(0)
            docker(self.engine, "import", "--change=ENV PATH=/usr/local/bin:/usr/bin", "-",
                   "claude-sandbox:latest", stdin=layer)
        stamp.write_text(source)
