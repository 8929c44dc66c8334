"""Package indexes that real pip and npm can install tiny packages from: `labpkg`, and more."""
import base64
import functools
import gzip
import hashlib
import io
import json
import re
import tarfile
import zipfile
from urllib.parse import unquote

from demo.web import Response, WebApp

GREETING = "hello from labpkg"


@functools.cache
def _wheel(name):
    info = f"{name}-1.0.0.dist-info"
    files = {
        f"{name}.py": f"GREETING = {GREETING!r}\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return packed.getvalue()


@functools.cache
def _tarball(name):
    files = {"package/package.json": json.dumps({"name": name, "version": "1.0.0"}),
             "package/index.js": f"exports.GREETING = {json.dumps(GREETING)};\n"}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(path)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


def _page(request, text, content_type):
    """Compressed if the client accepts that, as the real indexes' pages are."""
    if "gzip" not in request.headers.get("Accept-Encoding", ""):
        return Response(text, headers={"Content-Type": content_type})
    return Response(gzip.compress(text.encode()),
                    headers={"Content-Type": content_type, "Content-Encoding": "gzip"})


class PythonIndex(WebApp):
    NAME = "pypi.org"
    FILES_NAME = "files.pythonhosted.org"

    def __init__(self):
        super().__init__()
        self._names = {"labpkg"}

    def publish(self, names):
        self._names.update(names)

    def handle(self, request):
        if match := re.fullmatch(r"/simple/(.+)/", request.path):
            if (name := match[1].replace("-", "_")) in self._names:
                return _page(request, f"<!DOCTYPE html>{self._link(name)}", "text/html")
        if match := re.fullmatch(r"/packages/.+/(\w+)-.+\.whl", request.path):
            return Response(_wheel(match[1]))
        return super().handle(request)

    def _link(self, name):
        digest, file = hashlib.sha256(_wheel(name)).hexdigest(), f"{name}-1.0.0-py3-none-any.whl"
        folder = f"packages/{digest[:2]}/{digest[2:4]}/{digest[:3:-1]}"
        return f'<a href="https://{self.FILES_NAME}/{folder}/{file}#sha256={digest}">{file}</a>'


class NodeIndex(WebApp):
    NAME = "packages.npmjs.org"
    url = f"https://{NAME}/"

    def __init__(self):
        super().__init__()
        self._needs = {"labpkg": {}}

    def publish(self, names):
        """Returns a package.json that needs every 50th, and through those the others."""
        for at, name in enumerate(names):
            self._needs[name] = dict.fromkeys([] if at % 50 else names[at + 1:at + 50], "1.0.0")
        return json.dumps({"dependencies": dict.fromkeys(names[::50], "1.0.0")})

    def lock(self, names):
        """The package-lock.json for that."""
        packages = {"": {"dependencies": dict.fromkeys(names[::50], "1.0.0")}}
        for name in names:
            dist = self._dist(name)
            packages[f"node_modules/{name}"] = {
                "version": "1.0.0", "dependencies": self._needs[name],
                "resolved": dist["tarball"], "integrity": dist["integrity"]}
        return json.dumps({"lockfileVersion": 3, "packages": packages})

    def handle(self, request):
        name, _, file = unquote(request.path[1:]).partition("/-/")
        if name in self._needs and file:
            return Response(_tarball(name))
        if name in self._needs:
            version = {"name": name, "version": "1.0.0", "dependencies": self._needs[name],
                       "dist": self._dist(name)}
            return _page(request, json.dumps({"name": name, "dist-tags": {"latest": "1.0.0"},
                                              "versions": {"1.0.0": version}}), "application/json")
        if request.path == "/-/npm/v1/security/advisories/bulk":
            return Response({})
        return super().handle(request)

    def _dist(self, name):
        digest = base64.b64encode(hashlib.sha512(_tarball(name)).digest()).decode()
        return {"tarball": f"{self.url}{name}/-/{name.rpartition('/')[2]}-1.0.0.tgz",
                "integrity": f"sha512-{digest}"}
