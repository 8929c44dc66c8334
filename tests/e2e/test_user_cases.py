"""A shared subscription, a GPU that needs a group, and an engine that restarts."""
import contextlib
import ctypes
import json
import os
import re
import threading

import pytest

from lab import Response, wait_until
from lab.lab import Lab
from lab.other_engines import OtherEngine
from lab.stand_in import Relay

NO_KEY = {"ANTHROPIC_API_KEY": None}
SIGN_IN = '"$CLAUDE_SECURESTORAGE_CONFIG_DIR/.credentials.json"'
SCOPES = ["user:inference", "user:profile"]
IN_OPEN = 0x20
VIDEO_GROUP = 4444


def expired_sign_in(name):
    return json.dumps({"claudeAiOauth": {
        "accessToken": f"sk-ant-oat01-{name}", "refreshToken": f"sk-ant-ort01-{name}",
        "expiresAt": 1000, "scopes": SCOPES, "subscriptionType": "max"}})


class Issuer:
    """A token endpoint whose refresh tokens work once."""

    def __init__(self, lab):
        self.issued, self.refused = 0, 0
        self.asked, self.may_answer = threading.Event(), threading.Event()
        self._lock = threading.Lock()
        lab.model.route("/v1/oauth/token$", self._refresh)
        lab.model.route("/v1/messages", lambda request: self._admit(request, lab.model))

    def _admit(self, request, model):
        if self.issued and request.headers["Authorization"].endswith(f"made-up-{self.issued}"):
            return model.handle(request)
        return Response({"type": "error", "error": {"type": "authentication_error",
                                                    "message": "OAuth token has expired"}}, 401)

    def _refresh(self, request):
        with self._lock:
            if request.json()["refresh_token"] != f"sk-ant-ort01-made-up-{self.issued}":
                self.refused += 1
                return Response({"error": "invalid_grant"}, 400)
            self.issued += 1
            name = f"made-up-{self.issued}"
        self.asked.set()
        self.may_answer.wait()
        return {"access_token": f"sk-ant-oat01-{name}", "refresh_token": f"sk-ant-ort01-{name}",
                "expires_in": 8 * 3600, "scope": " ".join(SCOPES)}


@contextlib.contextmanager
def watching(path):
    """Gives a function that tells whether the file has been opened since its last call."""
    libc = ctypes.CDLL(None)
    with open(libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC), "rb", buffering=0) as events:
        assert libc.inotify_add_watch(events.fileno(), bytes(path), IN_OPEN) > 0
        yield lambda: bool(events.read(4096))


def test_two_sandboxes_and_the_host_stay_signed_in(lab):
    issuer = Issuer(lab)
    shared = lab.write(lab.state / "sign-in/.credentials.json", expired_sign_in("made-up-0"), 0o600)
    hosts_own = lab.write(lab.home / ".claude/.credentials.json", expired_sign_in("hosts"), 0o600)
    other = lab.make_repo(lab.home / "other")

    def start(repo):
        run = lab.start("run", "--", "-p", "Do the task.", cwd=repo, env=NO_KEY)
        run.close_stdin()
        return run

    with watching(hosts_own) as hosts_was_opened:
        first = start(lab.repo)
        wait_until(issuer.asked.is_set, first.__repr__)
        # The second finds a refresh token that is spent and not yet replaced. Claude Code's lock
        # holds it back, but only because that lies beside the shared sign-in.
        with watching(shared) as shared_was_opened:
            second = start(other)
            wait_until(shared_was_opened, second.__repr__)
        assert list(shared.parent.glob("*.lock"))
        issuer.may_answer.set()
        assert first.wait().ok() == second.wait().ok() == "Done.\n"
        assert not hosts_was_opened()

    assert (issuer.issued, issuer.refused) == (1, 0)
    assert [turn.headers["Authorization"] for turn in lab.model.turns] == [
        "Bearer sk-ant-oat01-made-up-1"] * 2
    assert "sk-ant-ort01-made-up-1" in shared.read_text()
    assert hosts_own.read_text() == expired_sign_in("hosts")
    for session in lab.sessions():
        assert not [each for each in lab.events(session) if each["level"] in ("ALERT", "CRITICAL")]


@pytest.mark.parametrize("scope, found_elsewhere", [("shared", True), ("project", False)])
def test_the_scope_of_a_sign_in(lab, scope, found_elsewhere):
    lab.configure({"claude": {"sign_in": scope}})
    sign_in = expired_sign_in("made-up-0")
    lab.sh(f"cat > {SIGN_IN}", input=sign_in, env=NO_KEY).ok()
    assert lab.sh(f"cat {SIGN_IN}", env=NO_KEY).ok() == sign_in
    elsewhere = lab.sh(f"cat {SIGN_IN} || echo none", cwd=lab.make_repo(lab.home / "other"),
                       env=NO_KEY)
    assert elsewhere.ok() == (sign_in if found_elsewhere else "none\n")


class TestGpu:
    """The device is a plain file, which only the launcher's own mount namespace has in /dev."""

    OPEN = "if (exec 3<>/dev/nvidiactl) 2>/dev/null; then echo opened; else echo closed; fi"

    @pytest.fixture
    def device(self, lab):
        device = lab.write(lab.folder / "nvidiactl", "", 0o660)
        os.chown(device, 0, VIDEO_GROUP)
        return device

    @pytest.fixture
    def offered(self, lab, device):
        def bind_device(host_config):
            if host_config.pop("DeviceRequests", None):
                host_config["Binds"] = [f"{device}:/dev/nvidiactl"]

        with Relay(lab, bind_device, Runtimes={"nvidia": {}}):
            yield

    def run(self, lab, device, *flags):
        as_user = ["setpriv", f"--reuid={lab.uid}", f"--regid={lab.gid}",
                   f"--groups={lab.engine.group}"]
        make_dev = ("mount -t tmpfs none /dev && mknod -m 666 /dev/null c 1 3 && "
                    f'cp -p {device} /dev && exec "$@"')
        return lab.execute(["unshare", "--mount", "sh", "-c", make_dev, "-", *as_user, lab.binary,
                            "run", *flags, "--", "bash", "-c", self.OPEN], root=True)

    def test_the_user_gets_the_devices_group(self, lab, device, offered):
        result = self.run(lab, device)
        assert result.ok() == "opened\n" and re.search("GPU +on", result.stderr)

    def test_a_device_that_will_not_open_is_not_called_on(self, lab, device, offered):
        device.chmod(0o600)
        result = self.run(lab, device)
        assert result.ok() == "closed\n" and not re.search("GPU +on", result.stderr)
        assert "cannot open the GPU" in result.stderr

    def test_it_can_be_turned_off(self, lab, device, offered):
        result = self.run(lab, device, "--gpus", "none")
        assert result.ok() == "closed\n" and "GPU" not in result.stderr

    @pytest.mark.parametrize("flags, status", [([], 0), (["--gpus", "all"], 125)])
    def test_an_engine_that_cannot_offer_it_gets_the_remedy(self, lab, device, flags, status):
        result = self.run(lab, device, *flags)
        assert result.status == status and not re.search("GPU +on", result.stderr)
        assert "install the NVIDIA Container Toolkit" in result.stderr


def assert_ended_cleanly(lab, result, cause):
    assert result.status == 125 and cause in result.stderr, result.stderr
    assert lab.events(type="exec", argv=["touch", "kept"])
    assert "intact" in lab.cli("logs", "--verify").output
    lab.sh("test -e kept").ok()
    lab.assert_nothing_left()
    assert not list(lab.state.glob("run/*"))


def test_an_engine_that_hangs_up_ends_the_session(lab):
    """As in a crash, the container is left running."""
    with Relay(lab):
        box = lab.session()
        box.sh("touch kept").ok()
    assert_ended_cleanly(lab, box.wait(), "engine went away")


def test_an_engine_restart_ends_the_session(bench):
    with contextlib.ExitStack() as engines:
        def start_engine():
            return engines.enter_context(contextlib.closing(OtherEngine(bench, "rootless-docker")))

        with contextlib.closing(Lab(start_engine().bench)) as lab:
            box = lab.session()
            box.sh("touch kept").ok()
            engines.close()
            start_engine()
            assert_ended_cleanly(lab, box.wait(), "engine shut down")
