"""Package indexes that real pip and npm can install one tiny package from."""
import base64
import functools
import hashlib
import io
import json
import tarfile
import zipfile

from demo.web import Response, WebApp

GREETING = "hello from labpkg"


@functools.cache
def _wheel():
    info = "labpkg-1.0.0.dist-info"
    files = {
        "labpkg.py": f"GREETING = {GREETING!r}\n",
        f"{info}/METADATA": "Metadata-Version: 2.1\nName: labpkg\nVersion: 1.0.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in [*files, f"{info}/RECORD"])
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


@functools.cache
def _tarball():
    files = {"package/package.json": json.dumps({"name": "labpkg", "version": "1.0.0"}),
             "package/index.js": f"exports.GREETING = {json.dumps(GREETING)};\n"}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


class PythonIndex(WebApp):
    NAME = "pypi.org"
    FILES_NAME = "files.pythonhosted.org"
    WHEEL = "labpkg-1.0.0-py3-none-any.whl"

    def handle(self, request):
        if request.path == "/simple/labpkg/":
            digest = hashlib.sha256(_wheel()).hexdigest()
            link = f"https://{self.FILES_NAME}/packages/{self.WHEEL}#sha256={digest}"
            return Response(f'<!DOCTYPE html><a href="{link}">{self.WHEEL}</a>',
                            headers={"Content-Type": "text/html"})
        if request.path == f"/packages/{self.WHEEL}":
            return Response(_wheel())
        return super().handle(request)


class NodeIndex(WebApp):
    NAME = "packages.npmjs.org"
    TARBALL = "/labpkg/-/labpkg-1.0.0.tgz"
    url = f"https://{NAME}/"

    def handle(self, request):
        if request.path == "/labpkg":
            digest = base64.b64encode(hashlib.sha512(_tarball()).digest()).decode()
            dist = {"tarball": f"https://{self.NAME}{self.TARBALL}",
                    "integrity": f"sha512-{digest}"}
            version = {"name": "labpkg", "version": "1.0.0", "dist": dist}
            return Response({"name": "labpkg", "dist-tags": {"latest": "1.0.0"},
                             "versions": {"1.0.0": version}})
        if request.path == self.TARBALL:
            return Response(_tarball())
        if request.path == "/-/npm/v1/security/advisories/bulk":
            return Response({})
        return super().handle(request)
