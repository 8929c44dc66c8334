"""Hugging Face's Hub and its storage, which serves only the URLs and tokens that were given out."""
import base64
import gzip
import hashlib
import json
import os
from urllib.parse import quote, unquote

from demo.web import Response, WebApp

COMMIT = "eaf97358a37d03fd48e5a87d15aff2e8423c1afb"


def _cloudfront(data):
    return quote(base64.b64encode(data).decode().translate(str.maketrans("+=/", "-_~"))) \
        .replace("~", "%7E")


class HuggingFace(WebApp):
    """Every file holds its own name. By Xet, each comes from `xorbs` signed URLs."""

    NAMES = ["huggingface.co", "cas-bridge.xethub.hf.co", "cas-server.xethub.hf.co",
             "transfer.xethub.hf.co"]

    def __init__(self, xorbs):
        super().__init__()
        self._xorbs = xorbs
        self._signed = {}
        self._tokens = set()
        self.route(r"/.*/resolve/", self._resolve)
        self.route(r"/api/.*/xet-read-token/", self._give_token)
        self.route(r"/api/.*/paths-info/", lambda request: Response("[]"))
        self.route(r"/v2/reconstructions/", self._reconstruct)

    def handle(self, request):
        content = self._signed.get(unquote(request.target))
        return Response(content) if content else Response("the signature is wrong", 403)

    def _sign(self, host, path, content):
        policy = json.dumps({"Statement": [{
            "Condition": {"DateLessThan": {"AWS:EpochTime": 1758320279}},
            "Resource": f"https://{host}{path}*"}]})
        target = (f"{path}?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Content-Sha256=UNSIGNED-PAYLOAD"
                  "&X-Amz-Credential=cas%2F20250919%2Fus-east-1%2Fs3%2Faws4_request"
                  f"&X-Amz-Signature={os.urandom(32).hex()}&X-Amz-SignedHeaders=host"
                  f"&response-content-disposition=inline%3B+filename*%3DUTF-8%27%27{content}%3B"
                  f"&Expires=1758320279&Policy={_cloudfront(policy.encode())}"
                  f"&Signature={_cloudfront(os.urandom(256))}&Key-Pair-Id=K2EXAMPLECDNKEY01")
        self._signed[unquote(target)] = content
        return f"https://{host}{target}"

    def _resolve(self, request):
        name = request.path.rpartition("/")[2]
        digest = hashlib.sha256(name.encode()).hexdigest()
        return Response("Found", 302, {
            "Location": self._sign(self.NAMES[1], f"/xet-bridge-us/{COMMIT[:24]}/{digest}", name),
            "X-Repo-Commit": COMMIT, "X-Linked-ETag": f'"{digest}"',
            "X-Linked-Size": str(len(name)), "X-Xet-Hash": digest[::-1]})

    def _give_token(self, request):
        token = "eyJhbGciOiJIUzI1NiJ9." + base64.urlsafe_b64encode(os.urandom(450)).decode()
        self._tokens.add(f"Bearer {token}")
        return {"accessToken": token, "exp": 1758320279, "casUrl": f"https://{self.NAMES[2]}"}

    def _reconstruct(self, request):
        if request.headers["Authorization"] not in self._tokens:
            return Response("the token is wrong", 401)
        xorbs = {}
        for _ in range(self._xorbs):
            digest, start = os.urandom(32).hex(), int.from_bytes(os.urandom(3), "big")
            xorbs[digest] = [{"url": self._sign(self.NAMES[3], f"/xorb/default/{digest}", digest),
                              "ranges": [{"bytes": {"start": start, "end": start + 63}}]}]
        return Response(gzip.compress(json.dumps({"xorbs": xorbs}).encode()),
                        headers={"Content-Type": "application/json", "Content-Encoding": "gzip"})
