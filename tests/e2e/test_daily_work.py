"""Real builds under the read-only root and the noexec /tmp, and images made from settings."""
import json
import re
from pathlib import Path

import pytest

from lab.bench import CHECKOUT

BUILD_TIMEOUT = 1500
# One image for all of them, since building it takes minutes.
TOOLCHAINS = {"image": {"packages": ["golang-go", "cargo", "default-jdk-headless"]}}

EXTENSION = """#include <Python.h>
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "native", "built here"};
PyMODINIT_FUNC PyInit_native(void) { return PyModule_Create(&module); }
"""

# The least that pip needs of a build backend, so that nothing has to be fetched.
BACKEND = """import os, subprocess, sysconfig, tempfile, zipfile
def build_wheel(folder, *_, **__):
    work = tempfile.mkdtemp()
    subprocess.run(["gcc", "-shared", "-fPIC", "-I" + sysconfig.get_paths()["include"],
                    "native.c", "-o", work + "/native.so"], check=True)
    subprocess.run(["python3", "-c", "import native"], cwd=work, check=True)
    name = "native-1-py3-none-any.whl"
    with zipfile.ZipFile(os.path.join(folder, name), "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.write(work + "/native.so", "native.so")
        wheel.writestr("ballast", bytes(8 << 20))
        wheel.writestr("native-1.dist-info/METADATA",
                       "Metadata-Version: 2.1\\nName: native\\nVersion: 1")
        wheel.writestr("native-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr("native-1.dist-info/RECORD", "")
    return name
"""

FETCH = """class Fetch {
    public static void main(String[] words) throws Exception {
        new java.net.URI(words[0]).toURL().openStream().transferTo(System.out);
    }
}
"""


UNPACK = """class Unpack {
    public static void main(String[] words) throws Exception {
        var copy = java.nio.file.Files.createTempFile("native", ".so");
        java.nio.file.Files.write(copy, new java.io.FileInputStream("a.so").readAllBytes());
        System.load(copy.toString());
    }
}
"""


def assert_calm(lab):
    assert [each for each in lab.events() if each["level"] in ("ALERT", "CRITICAL")] == []


def test_a_native_pip_build_larger_than_tmp(lab):
    lab.configure({"limits": {"tmp_size": "1m"}})
    lab.write("native/native.c", EXTENSION)
    lab.write("native/backend.py", BACKEND)
    lab.write("native/pyproject.toml",
              '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n')
    out = lab.sh("python3 -m venv .venv && .venv/bin/pip -q install ./native && cd / && "
                 f"{lab.workspace}/.venv/bin/python -c 'import native; print(native.__doc__)'").ok()
    assert out == "built here\n"
    assert_calm(lab)


def test_go_and_cargo_from_one_line_of_config(lab):
    lab.configure(TOOLCHAINS)
    lab.write("go.mod", "module example\ngo 1.19\n")
    lab.write("a_test.go", 'package a\nimport "testing"\nfunc TestA(t *testing.T) {}\n')
    out = lab.sh("go test -vet=off ./... && cargo new -q --vcs none hello && cd hello && "
                 "cargo run -q --offline", timeout=BUILD_TIMEOUT).ok()
    assert "ok  \texample" in out and "Hello, world!" in out
    assert_calm(lab)
    assert "building" not in lab.sh("command -v go").stderr


def test_java_accepts_the_sessions_authority(lab):
    lab.serve("maven.example", lambda request: "an artifact")
    lab.configure({**TOOLCHAINS, "network": {"read": ["maven.example"]}})
    lab.write("Fetch.java", FETCH)
    fetch = "java Fetch https://maven.example/"
    result = lab.sh(f"javac Fetch.java && {fetch} && ! env -u JAVA_TOOL_OPTIONS {fetch}",
                    timeout=BUILD_TIMEOUT)
    assert result.ok() == "an artifact"
    assert "SSLHandshakeException" in result.stderr, "Java's own store must not be what passed"
    assert_calm(lab)


def test_java_loads_a_library_that_it_unpacked(lab):
    lab.configure(TOOLCHAINS)
    lab.write("Unpack.java", UNPACK)
    result = lab.sh("echo 'void f(void) {}' | gcc -shared -xc -o a.so - && javac Unpack.java && "
                    "java Unpack && ! java -Djava.io.tmpdir=/tmp Unpack", timeout=BUILD_TIMEOUT)
    assert result.status == 0 and "UnsatisfiedLinkError" in result.stderr


@pytest.fixture
def project_images(lab):
    """Removes the images that the test named."""
    names = []
    yield lambda: names.append(json.loads(lab.cli("args", "--json", "--", "x").ok())[-2])
    lab.docker("rmi", *names)


def test_a_project_dockerfile_is_built_once_and_again_when_it_changes(lab, project_images):
    lab.write("sandbox/Dockerfile", "FROM claude-sandbox\nCOPY note /opt/note\n")
    lab.write(".claude-sandbox.json",
              '{"image": {"dockerfile": "sandbox/Dockerfile", "files": ["note"]}}')
    for text in (f"first {lab.folder}", f"second {lab.folder}"):
        lab.write("note", text)
        assert lab.sh("cat /opt/note").status == 1
        lab.cli("trust").ok()
        project_images()
        first, second = lab.sh("cat /opt/note"), lab.sh("cat /opt/note")
        assert first.ok() == second.ok() == text
        assert "COPY note" in first.stderr and "building" not in second.stderr


def test_a_failed_build_says_why(lab):
    dockerfile = lab.write(lab.home / "Dockerfile", "FROM claude-sandbox\nRUN echo oops; exit 3\n")
    lab.configure({"image": {"dockerfile": str(dockerfile)}})
    result = lab.sh("true")
    assert result.status == 125 and "oops" in result.stderr
    assert "cannot build the image" in result.stderr.splitlines()[-1]
    lab.assert_nothing_left()


def test_build_makes_the_image_that_run_then_uses(lab, project_images):
    version = re.search(r"CLAUDE_CODE_VERSION=(\S+)", (CHECKOUT / "Dockerfile").read_text())[1]
    lab.configure({"image": {"claude_version": version}})
    project_images()
    built = lab.cli("build", timeout=BUILD_TIMEOUT)
    assert built.status == 0 and " : FROM " in built.stderr and "is ready" in built.stderr
    result = lab.sh("claude --version")
    assert result.ok().startswith(version) and "building" not in result.stderr


def test_a_node_project_installs_and_runs_its_tests(lab):
    lab.write("package.json", '{"name": "app", "scripts": {"test": "node --test"}}')
    lab.write("a.test.js", 'require("node:test")("loads", () => { require("labpkg"); });')
    assert "pass 1" in lab.sh(f"npm install --registry {lab.npm.url} labpkg && npm test").ok()
    assert_calm(lab)


def test_a_build_gets_the_proxy_and_the_private_ca(lab, project_images):
    dockerfile = lab.write(lab.home / "Dockerfile",
                           f"FROM claude-sandbox\nARG EXTRA_CA\nRUN : {lab.folder}; "
                           'echo "via $https_proxy"; echo "$EXTRA_CA" | tail -n 2; false\n')
    authority = lab.env["SSL_CERT_FILE"]
    lab.configure({"image": {"dockerfile": str(dockerfile)},
                   "network": {"proxy": "http://127.0.0.1:9", "ca_file": authority}})
    project_images()
    shown = lab.sh("true").stderr
    assert "via http://127.0.0.1:9" in shown
    assert Path(authority).read_text().splitlines()[-2] in shown
