"""One test's world: a user, a home, a repository, the launcher and the test hosts."""
import contextlib
import json
import os
import shutil
import socket
import struct
import subprocess
from pathlib import Path

from demo.model import Model

from .bench import GROUP_ID, USER_ID, USER_NAME
from .githost import GitHost
from .indexes import NodeIndex, PythonIndex
from .network import Network
from .process import TIMEOUT, Process, Session, Terminal, is_alive, wait_until
from .stranger import Stranger
from .tmux import Tmux

SANITIZER_MARKS = ("Sanitizer", "==ERROR: ", ": runtime error: ")
GIT_CONFIG = """[user]
\tname = Lab Developer
\temail = developer@lab.example
[init]
\tdefaultBranch = main
"""


class Lab:
    api_key = "sk-ant-api03-made-up-for-the-lab-0123456789abcdefghij"
    workspace = "/workspace/project"

    def __init__(self, bench, root=False, folder=None):
        self.uid, self.gid = (0, 0) if root else (USER_ID, GROUP_ID)
        self.bench = bench
        self.binary = bench.binary
        self.engine = bench.engine
        self.authority = bench.authority
        self.ca_file = bench.ca_file
        self._processes = []
        self._screens = []
        # What to undo before and after the lab's processes and containers end.
        self.first, self.last = contextlib.ExitStack(), contextlib.ExitStack()
        self.remote = None

        # Hexadecimal, since tests name containers and images after it.
        self.folder = folder or bench.folder / os.urandom(4).hex()
        self.folder.mkdir(mode=0o700)
        self.folder.chmod(0o755)
        os.chown(self.folder, self.uid, self.gid)
        self.home = self.folder / "home"
        self.repo = self.home / "project"
        self.state = self.home / ".local/state/claude-sandbox"
        self.env = self._environment()
        self._make_hosts(bench)
        self.write(self.home / ".gitconfig", GIT_CONFIG)
        self.make_repo(self.repo)

    def _environment(self):
        runtime = self.mkdir(self.folder / "run")
        runtime.chmod(0o700)
        self._reports = self.mkdir(self.folder / "sanitizer")
        sanitizer = f"log_path={self._reports}/report:print_stacktrace=1"
        return {
            "PATH": f"{self.binary.parent}:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(self.home),
            "USER": USER_NAME if self.uid else "root",
            "LANG": "C.UTF-8",
            "XDG_RUNTIME_DIR": str(runtime),
            "DOCKER_HOST": self.engine.host,
            "SSL_CERT_FILE": str(self.ca_file),
            "ANTHROPIC_API_KEY": self.api_key,
            "ASAN_OPTIONS": sanitizer,
            "UBSAN_OPTIONS": sanitizer,
        }

    def _make_hosts(self, bench):
        self.network = Network(bench)
        self.dns = self.network.dns
        self.sites = self.network.sites
        self.serve = self.network.serve
        self.serve_tcp = self.network.serve_tcp

        self.model = Model()
        self.github = GitHost("github.com", self.folder / "hosts/github")
        self.forge = GitHost("git.forge.example", self.folder / "hosts/forge")
        self.pypi = PythonIndex()
        self.npm = NodeIndex()
        self.stranger = Stranger(self.network, self.authority)
        for name, app in [("api.anthropic.com", self.model), ("platform.claude.com", self.model),
                          (self.github.name, self.github), (self.forge.name, self.forge),
                          (self.pypi.NAME, self.pypi), (self.pypi.FILES_NAME, self.pypi),
                          (self.npm.NAME, self.npm)]:
            self.serve(name, app)

    def close(self):
        with contextlib.ExitStack() as cleanup:  # last in, first out, whatever fails
            cleanup.callback(shutil.rmtree, self.folder, ignore_errors=True)
            cleanup.callback(self._check_sanitizers)
            cleanup.callback(self.network.close)
            cleanup.push(self.last)
            cleanup.callback(self._remove_containers)
            cleanup.callback(self._end_processes)
            for screen in self._screens:
                cleanup.callback(screen.close)
            cleanup.push(self.first)

    def _end_processes(self):
        for process in self._processes:
            process.close()

    def _remove_containers(self):
        """A supervisor that has outlived its terminal ends with its container."""
        supervisors = self.supervisors()
        for container in self.containers():
            self.engine.call("DELETE", f"/containers/{container}", force=1, v=1)
        wait_until(lambda: not any(map(is_alive, supervisors)), "the supervisors' end")

    def _check_sanitizers(self):
        # The launcher's confined children have no environment, so they report on stderr.
        texts = [report.read_text(errors="replace") for report in self._reports.iterdir()]
        texts += [process.stdout + process.stderr for process in self._processes]
        texts += [screen.transcript for screen in self._screens]
        for text in texts:
            for mark in SANITIZER_MARKS:
                if (at := text.find(mark)) >= 0:
                    raise AssertionError(f"sanitizer report:\n{text[max(at - 200, 0):][:8000]}")

    # Files, all owned by the user. A relative path is in the repository.

    def mkdir(self, path):
        path = self.repo / path
        for folder in [*reversed(path.parents), path]:
            if not folder.exists():
                folder.mkdir()
                os.chown(folder, self.uid, self.gid)
        return path

    def write(self, path, content, mode=0o644):
        path = self.repo / path
        self.mkdir(path.parent)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        os.chown(path, self.uid, self.gid)
        path.chmod(mode)
        return path

    def configure(self, config):
        """Write the user's config file, from a dictionary or as given."""
        text = json.dumps(config, indent=2) if isinstance(config, dict) else config
        return self.write(self.home / ".config/claude-sandbox/config.json", text)

    def make_repo(self, path):
        """A repository with one commit on main."""
        self.write(path / "README.md", "# A project\n")
        self.host("git init -q && git add . && git commit -qm 'First commit'", cwd=path).ok()
        return path

    def add_remote(self, repository="acme/project", *, host=None, name="origin", private=True):
        """Publish the repository on a git host, make that a remote, and export the tokens."""
        host = host or self.github
        url = host.create(repository, private=private, source=self.repo)
        self.git("remote", "add", name, url)
        self.git("fetch", "--quiet", ".", f"refs/heads/*:refs/remotes/{name}/*")
        self.env.update(host.env)
        return url

    # Programs on the host, run as the user.

    def spawn(self, argv, *, kind=Process, env=None, cwd=None, root=False, **streams):
        """`env` changes the lab's environment; None as a value removes a variable."""
        merged = {**self.env, **(env or {})}
        uid, gid = (0, 0) if root else (self.uid, self.gid)
        process = kind([word if isinstance(word, bytes) else str(word) for word in argv],
                       env={name: value for name, value in merged.items() if value is not None},
                       cwd=cwd or self.repo, user=uid, group=gid, extra_groups=[self.engine.group],
                       umask=0o022, **streams)
        self._processes.append(process)
        return process

    def execute(self, argv, *, input=None, timeout=TIMEOUT, **options):
        if input is None:
            options.setdefault("stdin", subprocess.DEVNULL)
        process = self.spawn(argv, **options)
        process.send(input or b"")
        process.close_stdin()
        result = process.wait(timeout)
        print(f"$ {str(process.argv)[:400]}\n{ascii(result)[:4000]}")  # shown if the test fails
        return result

    def host(self, script, **options):
        return self.execute(["bash", "-c", script], **options)

    def git(self, *words, **options):
        return self.execute(["git", *words], **options).ok().strip()

    def docker(self, *words, **options):
        return self.execute(["docker", *words], **options)

    # The launcher.

    def cli(self, *words, **options):
        return self.execute([self.binary, *words], **options)

    def cli_after_mounts(self, script, *words, **options):
        """Root first runs `script`, in a mount namespace that only this command sees."""
        as_user = ["setpriv", f"--reuid={self.uid}", f"--regid={self.gid}",
                   f"--groups={self.engine.group}"]
        return self.execute(["unshare", "--mount", "sh", "-ec", f'{script}\nexec "$@"', "-",
                             *as_user, self.binary, *words], root=True, **options)

    def sh(self, script, *flags, **options):
        return self.cli("run", *flags, "--", "bash", "-c", script, **options)

    def claude(self, *steps, prompt="Do the task.", flags=(), words=(), **options):
        """Run the real Claude Code with -p, the model playing `steps`."""
        self.model.script(*steps)
        return self.cli("run", *flags, "--", *words, "-p", prompt, **options)

    def start(self, *words, **options):
        return self.spawn([self.binary, *words], **options)

    def session(self, *flags, **options):
        session = self.start("run", *flags, "--", "bash", "-c", Session.LOOP, kind=Session,
                             **options)
        session.await_start()
        return session

    def pty(self, *words, env=None, **options):
        env = {"TERM": "xterm-256color", **(env or {})}
        return self.start(*words, kind=Terminal, env=env, **options)

    def tmux(self, *words, program=None, **options):
        folder = self.mkdir(self.folder / f"tmux{len(self._screens)}")
        argv = [str(word) for word in (program or self.binary, *words)]
        self._screens.append(Tmux(self, argv, folder, **options))
        return self._screens[-1]

    # Evidence.

    def sessions(self):
        """The ids of this user's sessions, oldest first."""
        def first_event_time(journal):
            with journal.open("rb") as lines:
                first = lines.readline()
            return json.loads(first)["time"] if first.endswith(b"\n") else "later"
        journals = sorted(self.state.glob("logs/*/events.jsonl"), key=first_event_time)
        return [journal.parent.name for journal in journals]

    def supervisors(self):
        """The process ids of those that answer, which are not always those of their launchers."""
        pids = []
        for control in self.state.glob("run/*/control"):
            with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as peer:
                peer.setblocking(False)
                peer.connect(str(control))
                pid = peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 4)
                pids += struct.unpack("i", pid)
        return pids

    def log_dir(self, session=None):
        return self.state / "logs" / (session or self.sessions()[-1])

    def events(self, session=None, **fields):
        """The events of the latest session, or of `session`, that have these values."""
        lines = (self.log_dir(session) / "events.jsonl").read_bytes().split(b"\n")[:-1]
        return [event for event in map(json.loads, lines)
                if all(event.get(name) == value for name, value in fields.items())]

    def await_event(self, test=lambda event: True, session=None, **fields):
        def find():
            return self.sessions() and next(filter(test, self.events(session, **fields)), None)
        return wait_until(find, f"an event with {fields}")

    def containers(self):
        return self.engine.containers_under(self.folder)

    def inspect(self, container=None):
        """What `docker inspect` shows of `container`, or of this lab's only sandbox."""
        if container is None:
            (sandbox,) = [each for each in map(self.inspect, self.containers())
                          if "claude-sandbox.sidecar" not in each["Config"]["Labels"]]
            return sandbox
        return self.engine.call("GET", f"/containers/{container}/json")

    def assert_nothing_left(self):
        """No container and no socket of this lab's sandboxes remains."""
        wait_until(lambda: not self.containers(), "the containers to be removed", timeout=30)

        def sockets():
            return [path for folder in (self.home, self.folder / "run")
                    for parent, _, names in os.walk(folder)
                    for path in (Path(parent, name) for name in names)
                    if path.is_socket() and not path.is_symlink()]
        # The bridge to a remote engine clears up a moment after the launcher's end.
        wait_until(lambda: not sockets(), sockets, timeout=30 if self.remote else 0)
