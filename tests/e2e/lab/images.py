"""Small images for the tests, made on the spot, and a registry that serves one."""
import functools
import gzip
import hashlib
import io
import json
import platform
import subprocess
import tarfile
import tempfile
from pathlib import Path

from demo.web import Response

PROBE = Path(__file__).with_name("probe.c")
DEFAULTS = ['ENTRYPOINT ["/probe", "first"]', 'CMD ["usual", "words"]', "ENV GREETING=hello",
            "USER app", "WORKDIR /srv"]


@functools.cache
def probe_layer(static):
    """A root filesystem with no shell: the probe, a user, and musl's loader unless `static`."""
    layer = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder, \
            tarfile.open(fileobj=layer, mode="w", dereference=True) as tar:
        subprocess.run(["musl-gcc", *["-static"] * static, "-o", f"{folder}/probe", PROBE],
                       check=True)
        tar.add(f"{folder}/probe", "probe")
        Path(folder, "passwd").write_text("app:x:1234:5678::/srv:/probe\n")
        tar.add(f"{folder}/passwd", "etc/passwd")
        if not static:
            tar.add(f"/lib/ld-musl-{platform.machine()}.so.1")
    return layer.getvalue()


def docker(engine, *words, **options):
    return subprocess.run(["docker", "--host", engine.host, *words], check=True,
                          stdout=subprocess.PIPE, **options).stdout


def import_probe(engine, name, *changes, static=False):
    """Make the image unless it exists, and return its name, whose tag stands for its sources."""
    changes = [*DEFAULTS, *changes]
    tag = hashlib.sha256(PROBE.read_bytes() + repr((changes, static)).encode()).hexdigest()[:12]
    if "Id" not in engine.call("GET", f"/images/{name}:{tag}/json"):
        docker(engine, "import", *(f"--change={change}" for change in changes), "-",
               f"{name}:{tag}", input=probe_layer(static))
    return f"{name}:{tag}"


class Registry:
    """A handler for `lab.serve` that has one image, the static probe, as probe:latest."""
    TYPE = "application/vnd.docker."

    def __init__(self):
        self._blobs = {}
        layer = probe_layer(True)
        config = {"os": "linux", "architecture": self.architecture(),
                  "config": {"Entrypoint": ["/probe"], "Env": ["GREETING=pulled"]},
                  "rootfs": {"type": "layers", "diff_ids": [self._digest(layer)]}}
        self._manifest = self._add("distribution.manifest.v2+json", json.dumps({
            "schemaVersion": 2, "mediaType": self.TYPE + "distribution.manifest.v2+json",
            "config": self._add("container.image.v1+json", json.dumps(config).encode()),
            "layers": [self._add("image.rootfs.diff.tar.gzip", gzip.compress(layer))],
        }).encode())

    @staticmethod
    def architecture():
        return {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]

    @staticmethod
    def _digest(data):
        return "sha256:" + hashlib.sha256(data).hexdigest()

    def _add(self, kind, data):
        self._blobs[self._digest(data)] = (self.TYPE + kind, data)
        return {"mediaType": self.TYPE + kind, "size": len(data), "digest": self._digest(data)}

    def __call__(self, request):
        if request.path == "/v2/":
            return {}
        name = request.path.rpartition("/")[2]
        digest = self._manifest["digest"] if name == "latest" else name
        if not request.path.startswith("/v2/probe/") or digest not in self._blobs:
            return Response({"errors": [{"code": "MANIFEST_UNKNOWN", "message": "unknown"}]}, 404)
        kind, data = self._blobs[digest]
        return Response(data, 200, {"Content-Type": kind, "Docker-Content-Digest": digest})
