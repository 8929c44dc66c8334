"""One subscription, shared by sandboxes and the host."""
import contextlib
import ctypes
import json
import os
import threading

import pytest

from lab import Response, wait_until

NO_KEY = {"ANTHROPIC_API_KEY": None}
SIGN_IN = '"$CLAUDE_SECURESTORAGE_CONFIG_DIR/.credentials.json"'
SCOPES = ["user:inference", "user:profile"]
IN_OPEN = 0x20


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
