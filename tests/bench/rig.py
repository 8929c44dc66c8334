"""The lab, plus an engine with a bridge, and one way to run a command for each contender."""
import contextlib
import functools
import io
import json
import os
import shutil
import socket
import statistics
import subprocess
import time
from pathlib import Path

from lab import wait_until
from lab.bench import Bench
from lab.engine import Engine
from lab.lab import Lab

IMAGE = "claude-sandbox"
ALLOW_HOST, READ_HOST = "allow.bench.example", "read.bench.example"
ENGINE_DATA = "/var/lib/claude-sandbox-bench"
PROXY_PORT = 8888


def _accepts(family, address):
    with socket.socket(family) as probe:
        return probe.connect_ex(address) == 0


class Rig(contextlib.ExitStack):
    def __init__(self, srt, nginx, scale, rounds):
        super().__init__()
        self.nginx, self.scale, self.rounds = nginx, scale, rounds
        self._srt_source = srt

    def start(self):
        self.enter_context(contextlib.redirect_stdout(io.StringIO()))  # the lab's running notes
        bench = self.enter_context(contextlib.closing(Bench()))
        self.machine_engine = bench.engine  # the one that can fetch packages
        bench.engine = self._start_engine(bench)
        self.lab = self.enter_context(contextlib.closing(Lab(bench)))
        self.lab.write("ca.pem", self.lab.authority.pem)

    def size(self, full):
        return max(1, round(full * self.scale))

    def configure(self, more_hosts=(), **sections):
        network = {"allow": [ALLOW_HOST], "read": [READ_HOST]}
        if more_hosts:  # too many for a config file
            network["list"] = str(self.lab.write(self.lab.home / "hosts", "\n".join(more_hosts)))
        self.lab.configure(json.dumps({"network": network, **sections}))

    def _start_engine(self, bench):
        """All contenders share it. Its bridge and firewall rules stay in the lab's namespace."""
        folder = bench.folder / "engine"
        folder.mkdir()
        (folder / "daemon.json").write_text("{}")
        host = f"unix://{folder}/docker.sock"
        log = self.enter_context(open(folder / "log", "wb"))
        daemon = self.enter_context(subprocess.Popen(
            ["dockerd", f"--config-file={folder}/daemon.json", f"--host={host}",
             f"--data-root={ENGINE_DATA}", f"--exec-root={folder}/x", f"--pidfile={folder}/pid"],
            stdout=log, stderr=log, start_new_session=True))
        self.callback(subprocess.run, ["umount", "--quiet", f"{folder}/x/netns/default"])
        self.callback(daemon.wait)
        self.callback(daemon.terminate)
        wait_until(lambda: daemon.poll() is not None or
                   _accepts(socket.AF_UNIX, f"{folder}/docker.sock"), "the engine")
        assert daemon.poll() is None, (folder / "log").read_text()[-2000:]

        engine = Engine(host)
        image = f"/images/{IMAGE}/json"
        if engine.call("GET", image).get("Id") != bench.engine.call("GET", image)["Id"]:
            subprocess.run(f"docker -H {bench.engine.host} save {IMAGE} | docker -H {host} load -q",
                           shell=True, check=True, stdout=subprocess.DEVNULL)
        return engine

    # Each contender turns a command into the argument vector that runs it their way.

    def sandbox(self, *command, flags=()):
        return [self.lab.binary, "run", *flags, "--", *command]

    def docker(self, *command, network="bridge", repo=None, flags=()):
        return ["docker", "run", "--rm", f"--network={network}", *flags,
                f"--user={self.lab.uid}:{self.lab.gid}", f"--volume={repo or self.lab.repo}:/work",
                "--workdir=/work", "--env=SSL_CERT_FILE=/work/ca.pem",
                "--env=NODE_EXTRA_CA_CERTS=/work/ca.pem", "--entrypoint=", IMAGE, *command]

    def direct(self, *command):
        return self.docker(*command, network="host")

    def tinyproxy(self, *command):
        return self.direct("env", f"https_proxy={self._proxy}", *command)

    def srt(self, *command):
        return [*self._srt, *command]

    @functools.cached_property
    def _proxy(self):
        config = self.lab.write(self.lab.folder / "tinyproxy.conf",
                                f"Listen 127.0.0.1\nPort {PROXY_PORT}\nTimeout 600\n")
        self.lab.spawn(["tinyproxy", "-d", "-c", config])
        wait_until(lambda: _accepts(socket.AF_INET, ("127.0.0.1", PROXY_PORT)), "tinyproxy")
        return f"http://127.0.0.1:{PROXY_PORT}"

    @functools.cached_property
    def _srt(self):
        modules = shutil.copytree(self._srt_source, self.lab.folder / "node_modules", symlinks=True)
        settings = self.lab.write(self.lab.folder / "srt.json", json.dumps({
            "network": {"allowedDomains": [READ_HOST], "deniedDomains": []},
            "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []}}))
        return [shutil.which("node"), modules / ".bin/srt", "--settings", settings, "--"]

    # Measuring.

    def output(self, argv, cwd=None):
        """Unlike the lab's own calls this doesn't poll, so it can be timed."""
        lab = self.lab
        done = subprocess.run(argv, cwd=cwd or lab.repo, env=lab.env, user=lab.uid, group=lab.gid,
                              extra_groups=[lab.engine.group], stdin=subprocess.DEVNULL,
                              capture_output=True, text=True)
        assert done.returncode == 0, f"{argv}: status {done.returncode}\n{done.stderr[-2000:]}"
        return done.stdout

    def seconds(self, argv, cwd=None):
        started = time.perf_counter()
        self.output(argv, cwd)
        return time.perf_counter() - started

    def medians(self, *measures, repeat=1):
        """The contenders take turns, so that a change in the machine's mood hits them alike."""
        samples = [[measure() for measure in measures] for _ in range(self.rounds * repeat)]
        return [statistics.median(column) for column in zip(*samples)]

    @functools.cache
    def large_repo(self, count):
        repo = self.lab.mkdir(self.lab.home / f"files{count}")
        script = f"""import os
for number in range({count}):
    folder = f"part{{number // 5000}}/module{{number // 50}}"
    os.makedirs(folder, exist_ok=True)
    with open(f"{{folder}}/file{{number}}.c", "w") as file:
        file.write(f"int value{{number % 50}};\\n" * 100)"""
        self.output(["python3", "-c", script], repo)
        time.sleep(1)  # git reads a file again and again if it is as new as the index
        self.output(["sh", "-c", "git init -q && git add . && git -c gc.auto=0 commit -qm Files"],
                    repo)
        os.sync()
        return repo

    def describe(self):
        cpu = next((line.partition(":")[2].strip() for line in
                    Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line), "")
        version = self.lab.engine.call("GET", "/version")["Version"]
        return (f"{os.cpu_count()} cores ({cpu}), Linux {os.uname().release}, Docker {version}; "
                f"sizes times {self.scale:g}, {self.rounds} rounds.")
