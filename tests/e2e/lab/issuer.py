"""The model provider's accounts: a token endpoint, and a model API that takes only its tokens."""
import json
import secrets
import threading
import time

from demo.web import Response

SUBSCRIBER = ["user:inference", "user:profile"]
KEY_MAKER = ["org:create_api_key", "user:profile"]
UNKNOWN = Response({"type": "error",
                    "error": {"type": "authentication_error", "message": "no such token"}}, 401)


class Issuer:
    """A code is an account's name. A refresh token works once."""

    def __init__(self, lab):
        self.plan, self.scopes = "claude_max", SUBSCRIBER
        self.owners = {}  # of every token that was ever issued
        self.latest = {}  # each account's access and refresh token
        self.prompts = []  # whose account each turn went to
        self.refreshed, self.refused, self.revoked = 0, 0, []
        self.asked, self.may_answer = threading.Event(), threading.Event()
        self.may_answer.set()
        self._spent = set()
        self._lock = threading.Lock()
        self._model = lab.model
        lab.model.route("/v1/oauth/token$", self._exchange)
        lab.model.route("/v1/oauth/token/revoke$", self._revoke)
        lab.model.route("/v1/messages$", self._admit)
        lab.model.route("/api/oauth/profile$", self._profile)
        lab.model.route("/api/oauth/claude_cli/roles$", lambda request: {})
        lab.model.route("/api/oauth/claude_cli/create_api_key$", self._create_key)

    def file(self, account, expired=False, **more):
        """A new sign-in, as Claude Code stores a subscription's."""
        access, refresh = self.issue(account)
        return json.dumps({"claudeAiOauth": {
            "accessToken": access, "refreshToken": refresh, "scopes": SUBSCRIBER,
            "expiresAt": 1000 if expired else int(time.time() + 86400) * 1000,
            "subscriptionType": "max"}, **more})

    def issue(self, account):
        self.latest[account] = self.mint("oat01", account), self.mint("ort01", account)
        return self.latest[account]

    def mint(self, kind, account):
        token = f"sk-ant-{kind}-made-up-{secrets.token_urlsafe(64)}AA"
        self.owners[token] = account
        return token

    def _owner_of(self, request):
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        return self.owners.get(request.headers.get("x-api-key", bearer))

    def _admit(self, request):
        if not (account := self._owner_of(request)):
            return UNKNOWN
        self.prompts.append(account)
        return self._model.handle(request)

    def _exchange(self, request):
        asked = request.json()
        with self._lock:
            if asked["grant_type"] != "refresh_token":
                account = asked["code"]
            elif asked["refresh_token"] in self.owners.keys() - self._spent:
                account = self.owners[asked["refresh_token"]]
                self._spent.add(asked["refresh_token"])
                self.refreshed += 1
            else:
                self.refused += 1
                return Response({"error": "invalid_grant"}, 400)
            access, refresh = self.issue(account)
        self.asked.set()
        self.may_answer.wait()
        return {"access_token": access, "refresh_token": refresh, "token_type": "Bearer",
                "expires_in": 8 * 3600, "scope": " ".join(self.scopes),
                "account": {"uuid": account, "email_address": f"{account}@lab.example"},
                "organization": {"uuid": account, "name": "Lab"}}

    def _revoke(self, request):
        account = self.owners[request.json()["token"]]
        self.revoked.append(account)
        self.owners = {token: owner for token, owner in self.owners.items() if owner != account}
        return {}

    def _profile(self, request):
        if not (account := self._owner_of(request)):
            return UNKNOWN
        return {"account": {"uuid": account, "email": f"{account}@lab.example"},
                "organization": {"uuid": account, "organization_type": self.plan}}

    def _create_key(self, request):
        return {"raw_key": self.mint("api03", self._owner_of(request))}
