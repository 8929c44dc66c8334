"""Every command that the README and the guide show is taken from the page, run, and checked.

A test names a command by its start, and what runs is the page's own text. It fails at its end if
the page shows a command that it has not run.
"""
import contextlib
import os
import re
import shutil

from lab import bash, say, wait_until
from lab.bench import CHECKOUT
from lab.issuer import Issuer
from lab.remote_engine import RemoteEngine
from lab.stand_in import Relay
from test_one_terminal import prompt
from test_sign_in import paste_code

BLOCK = re.compile(r"^```\w*\n(.*?)^```$", re.M | re.S)
SPAN = re.compile(r"`((?:claude-sandbox|make|sudo|export|alias|scripts/\S+) [^`]*)`")
KEY = "sk-ant-..."


def commands_in(text):
    lines = [line for block in BLOCK.findall(text) for line in block.splitlines()]
    commands = [re.sub(r"(^|\s+)# .*", "", line) for line in lines]
    return [*filter(None, commands), *SPAN.findall(BLOCK.sub("", text))]


class Reader:
    """Types a page's commands into shells, each of which knows what the earlier ones have set."""

    def __init__(self, lab, page, *preamble):
        self.left = commands_in((CHECKOUT / page).read_text())
        self._lab, self._preamble = lab, ["set -e", *preamble]

    def take(self, start):
        command = next((each for each in self.left if each.startswith(start)), None)
        assert command, f"the page shows no more of {start!r}"
        self.left.remove(command)
        return command

    def keep(self, start):
        """For `cd` and `export`."""
        self._preamble.append(self.take(start))

    def run(self, start):
        return self._lab.host(self._script(start)).ok()

    def open(self, start):
        return self._lab.tmux("-c", self._script(start), program="bash")

    def agree(self, start, shown):
        terminal = self.open(start)
        terminal.expect(r"\[y/N\]")
        assert shown in terminal.history()
        terminal.press("y", "Enter")
        assert terminal.wait() == 0

    def _script(self, start):
        return "\n".join([*self._preamble, self.take(start)])


def make_app(lab):
    lab.write(lab.home / "src/app/src/cache.py", "SIZE = 1\n")
    lab.repo = lab.make_repo(lab.home / "src/app")
    return lab.repo / "src/cache.py"


def test_a_command_is_found_wherever_it_stands():
    page = ("Run `make x` or `claude-sandbox y`, not `z`.\n"
            "```sh\n# why\na '#'  # how\n```\n```\nb\n```\n")
    assert commands_in(page) == ["a '#'", "b", "make x", "claude-sandbox y"]


def test_the_readme(lab):
    cache = make_app(lab)
    clone = lab.mkdir(lab.home / "claude-sandbox")
    shutil.copy(CHECKOUT / "Makefile", clone)
    for folder in "mk", "scripts":
        shutil.copytree(CHECKOUT / folder, clone / folder)
    # The lab can fetch no package, so make takes the program and the image as they are. sudo
    # installs into a folder of the lab's, from which the later commands then run.
    built = f"--old-file=ready --old-file={lab.binary} PROGRAM={lab.binary}"
    reader = Reader(lab, "README.md", f"cd {clone}", f"PATH={lab.home}/usr/local/bin:/usr/bin:/bin",
                    f'make() {{ command make {built} "$@"; }}',
                    f'sudo() {{ DESTDIR={lab.home} "$@"; }}')

    reader.keep("export ANTHROPIC_API_KEY")
    terminal = reader.open("make run")
    terminal.expect("(?s)/workspace/app.*bypass permissions on")
    lab.model.script(say("Good morning."))
    prompt(terminal, "Hello there")
    terminal.expect("Good morning")
    prompt(terminal, "/exit")
    assert terminal.wait() == 0 and lab.model.turns[-1].headers["x-api-key"] == KEY

    assert "CRITICAL" in reader.run("make demo")
    # That is what runs this test.
    assert f"\nstage {reader.take('make test')}\n" in (CHECKOUT / ".ci/run").read_text()

    reader.run("sudo make install")
    reader.keep("cd ")
    lab.model.script(bash("echo 'SIZE = 2' >src/cache.py"), say("They pass."))
    assert reader.run("claude-sandbox run") == "They pass.\n" and cache.read_text() == "SIZE = 2\n"
    assert re.search(r"(?s)^Verdict: Nothing.*\$ echo 'SIZE", reader.run("claude-sandbox logs"))
    assert "-SIZE = 1\n+SIZE = 2\n" in reader.run("claude-sandbox diff")
    reader.agree("claude-sandbox undo", "src/cache.py")
    assert cache.read_text() == "SIZE = 1\n"
    assert reader.left == []


def start(lab, reader, issuer):
    reader.keep("cd ")
    assert "started on a scratch repository" in reader.run("claude-sandbox doctor")
    login = reader.open("claude-sandbox login")
    paste_code(login, "subscriber")
    assert login.wait() == 0

    terminal = reader.open("claude-sandbox run")
    terminal.expect("bypass permissions on")
    lab.model.script(bash("echo 'SIZE = 2' >src/cache.py; echo new >notes.txt; "
                          "git add . && git commit -qm 'Grow the cache'"), say("It has grown."))
    prompt(terminal, "Grow the cache")
    terminal.expect("It has grown")
    assert set(issuer.prompts) == {"subscriber"}
    wait_until(lambda: lab.git("log", "-1", "--format=%s") == "Grow the cache")

    shell = reader.open("claude-sandbox shell")
    shell.expect(r"/workspace/app\$")
    shell.type("python3 -m http.server 3000\n")
    shell.expect("Serving HTTP")
    url = reader.run("claude-sandbox publish").strip()
    assert lab.execute(["curl", "-sS", f"{url}/notes.txt"]).ok() == "new\n"
    shell.press("C-c")
    shell.expect(r"(?s)exiting.*/workspace/app\$")
    shell.type("exit\n")
    shell.wait()
    return terminal


def answer(lab, reader, terminal):
    def await_push(branch):
        wait_until(lambda: re.search(rf"\b{branch}\b", lab.cli("approve", "--show").ok()),
                   terminal.screen)

    lab.serve("docs.python.org", lambda request: "the library's manual")
    reader.run("claude-sandbox allow")
    lab.model.script(bash("curl -sS https://docs.python.org"), bash("git push origin main"),
                     bash("git push origin main:topic"),
                     bash("""mkdir .vscode; echo '{"tasks": [{"command": "make"}]}' """
                          ">.vscode/tasks.json"), say("It is pushed."))
    prompt(terminal, "Push it")
    await_push("main")
    reader.run("claude-sandbox deny")
    await_push("topic")
    reader.agree("claude-sandbox approve", "Grow the cache")
    terminal.expect("It is pushed")
    manual, refused, *_ = lab.model.tool_results[-4:]
    assert manual == "the library's manual" and "push to a branch instead" in refused
    assert [lab.github.git("acme/project", "log", "-1", "--format=%s", branch).strip()
            for branch in ("main", "topic")] == ["First commit", "Grow the cache"]

    prompt(terminal, "/exit")
    terminal.expect(r"\[y/N\]")
    terminal.press("n", "Enter")
    assert terminal.wait() == 0


def review_and_undo(lab, reader, cache):
    tasks = lab.repo / ".vscode/tasks.json"
    assert re.search(r"(?s)^Verdict: .*\$ git push origin main:topic",
                     reader.run("claude-sandbox logs"))
    assert re.search(r"(?s)tasks.json.*held.*src/cache.py", reader.run("claude-sandbox diff"))
    reader.run("claude-sandbox logs --html")
    assert "SIZE = 2</ins>" in (lab.home / "review.html").read_text()
    assert not tasks.exists()
    reader.agree("claude-sandbox apply", '"command": "make"')
    assert tasks.exists()

    reader.agree("claude-sandbox undo --", "src/cache.py")
    assert cache.read_text() == "SIZE = 1\n" and (lab.repo / "notes.txt").exists()
    reader.agree("claude-sandbox undo today", "notes.txt")
    assert lab.git("log", "--format=%s") == "First commit" and lab.git("status", "--short") == ""


def overnight(lab, reader):
    lock = lab.repo / "requirements.txt"
    lab.model.script(bash("until [ -e ~/go ]; do sleep 0.1; done; echo 'labpkg==2' "
                          ">requirements.txt; git add . && git commit -qm Upgrade"),
                     say("All is up to date."))
    session = reader.run("claude-sandbox run -d").strip()
    watch = reader.open("claude-sandbox watch")
    watch.expect(r"nightly +detached")
    watch.press("q")
    assert watch.wait() == 0
    lab.cli("shell", "--", "bash", "-c", "touch ~/go")  # the session may end under it
    lab.await_event(session=session, type="session", action="end")

    assert reader.run("claude-sandbox attach") == "All is up to date.\n"
    assert "+labpkg==2" in reader.run("claude-sandbox diff") and not lock.exists()
    assert lab.git("log", "-1", "--format=%s", f"sandbox/{session}") == "Upgrade"
    reader.agree("claude-sandbox apply", "labpkg==2")
    assert lock.read_text() == "labpkg==2\n"


@contextlib.contextmanager
def server_with_a_gpu(lab):
    """A relay in the place of the server's socket offers a GPU, and mounts a file for it."""
    remote = RemoteEngine(lab, "ssh")
    remote.sh("mkdir /srv/datasets; echo samples >/srv/datasets/train; "
              "echo card >/srv/nvidiactl; chmod 666 /srv/nvidiactl").ok()

    def bind_device(host_config):
        if host_config.pop("DeviceRequests", None):
            host_config["Binds"] = ["/srv/nvidiactl:/dev/nvidiactl"]

    with Relay(lab, bind_device, Runtimes={"nvidia": {}}) as relay:
        relay.path.chmod(0o666)
        os.link(relay.path, remote.machine.run / "relay")
        remote.sh("ln -sfn lab/relay /run/docker.sock").ok()
        try:
            yield
        finally:
            remote.sh("ln -sfn lab/socket /run/docker.sock; rm /run/lab/relay").ok()


def remote_gpu(lab, reader, issuer):
    issuer.owners[KEY] = "key"
    reader.keep("export DOCKER_HOST")
    reader.keep("export ANTHROPIC_API_KEY")
    lab.model.script(bash("cat /dev/nvidiactl /data/train >weights"), say("It is trained."))
    with server_with_a_gpu(lab):
        assert reader.run("claude-sandbox run") == "It is trained.\n"
    assert (lab.repo / "weights").read_text() == "card\nsamples\n"
    assert lab.remote.sign_ins() > 0 and issuer.prompts[-1] == "key"


def test_the_guide(lab):
    del lab.env["ANTHROPIC_API_KEY"]
    cache, issuer, reader = make_app(lab), Issuer(lab), Reader(lab, "docs/guide.md")
    lab.add_remote()
    answer(lab, reader, start(lab, reader, issuer))
    review_and_undo(lab, reader, cache)
    overnight(lab, reader)
    remote_gpu(lab, reader, issuer)
    assert reader.left == []
