"""Node.js and Python projects from a fresh home, with the real tools and no settings."""
import hashlib
import io
import json
import platform
import tarfile

import pytest

from demo.web import Response
from lab.images import Registry
from lab.indexes import GREETING
from lab.mirrors import NodeMirror, PythonMirror
from lab.sides import held

TIMEOUT = 600
NODE_ARCHITECTURE = Registry.architecture().replace("amd64", "x64")
PNPM = "11.29.1"
NODE_PACKAGES = [f"pnpm@{PNPM}", "yarn@1.22.22", "husky@9.1.7", "semver@7.7.2"]
# A machine may get its packages through a cache that leaves npm's signatures out.
UNSIGNED = ("-e", "COREPACK_INTEGRITY_KEYS=0")

MONOREPO = {
    "package.json": json.dumps({
        "name": "root", "private": True, "packageManager": f"pnpm@{PNPM}",
        "scripts": {"prepare": "husky"}, "devDependencies": {"husky": "9.1.7"}}),
    "pnpm-workspace.yaml": "packages:\n  - packages/*\n",
    ".gitignore": "node_modules\n",
    ".husky/pre-commit": "pnpm -r test\n",
    "packages/lib/package.json": json.dumps({"name": "lib", "dependencies": {"labpkg": "1.0.0"}}),
    "packages/lib/index.js": 'module.exports = require("labpkg").GREETING;\n',
    "packages/app/package.json": json.dumps({
        "name": "app", "scripts": {"test": "node --test"}, "dependencies": {"lib": "workspace:*"}}),
    "packages/app/a.test.js": f'require("assert").equal(require("lib"), "{GREETING}");\n',
}
UV_PROJECT = {
    ".python-version": "3.12\n",
    ".gitignore": ".venv\n__pycache__\n",
    "pyproject.toml": '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.12"\n'
                      'dependencies = ["labpkg"]\n[dependency-groups]\ndev = ["pre-commit"]\n',
    ".pre-commit-config.yaml": json.dumps({"repos": [{"repo": "local", "hooks": [
        {"id": "tests", "name": "tests", "entry": "uv run python -m unittest",
         "language": "system", "pass_filenames": False}]}]}),
    "test_app.py": "import labpkg, sys, unittest\nclass T(unittest.TestCase):\n"
                   "    def test(self): self.assertEqual(sys.version_info[:2], (3, 12))\n",
}


def commit_project(lab, files):
    for name, text in files.items():
        lab.write(name, text)
    lab.host("git add . && git commit -qm 'Add the project'").ok()


def assert_quiet(lab):
    assert [each for each in lab.events() if each["level"] in ("ALERT", "CRITICAL")
            or each.get("verdict") == "blocked"] == []


def assert_quiet_and_whole(lab, session):
    """Nothing is held, and no stray file is in the user's folder."""
    session.finish()
    assert not held(lab)
    assert_quiet(lab)
    assert lab.git("log", "-1", "--format=%s") == "Lock"
    assert lab.git("status", "--porcelain") == ""


def test_a_pnpm_monorepo_with_husky(lab):
    NodeMirror(lab, *NODE_PACKAGES)
    commit_project(lab, MONOREPO)
    session = lab.session(*UNSIGNED)
    session.sh("corepack enable && pnpm install", TIMEOUT).ok()
    assert "pass 1" in session.sh("git add . && git commit -m Lock 2>&1", TIMEOUT).ok()
    broken = session.sh("echo 'throw 1' >>packages/lib/index.js; git commit -am No", TIMEOUT)
    assert "husky - pre-commit script failed" in broken.output
    session.sh("git checkout packages").ok()
    assert_quiet_and_whole(lab, session)


def test_a_uv_project_with_pre_commit_and_a_python_of_its_own(lab):
    mirror = PythonMirror(lab, "pre-commit", "3.12")
    lab.serve("releases.astral.sh", lambda request: mirror.python.read_bytes())
    # uv has the checksums of its makers' builds compiled in, and the lab's is conda-forge's.
    builds = lab.write(lab.home / "builds.json", json.dumps({"lab": {
        "name": "cpython", "arch": {"family": platform.machine()}, "os": "linux", "libc": "gnu",
        **dict(zip(("major", "minor", "patch"), map(int, mirror.version.split(".")))),
        "url": "https://releases.astral.sh/python.tar.gz"}}))
    commit_project(lab, UV_PROJECT)
    session = lab.session("-v", f"{builds}:/opt/builds.json:ro",
                          "-e", "UV_PYTHON_DOWNLOADS_JSON_URL=/opt/builds.json")
    assert session.sh("python --version", TIMEOUT).ok() == f"Python {mirror.version}\n"
    assert session.sh("cd / && python3 --version").ok() != f"Python {mirror.version}\n"
    assert "warning" not in session.sh("uv sync 2>&1 && uv run pre-commit install", TIMEOUT).ok()
    assert "Passed" in session.sh("git add . && git commit -m Lock 2>&1", TIMEOUT).ok()
    assert "Failed" in session.sh("echo 1/0 >>test_app.py; git commit -am No", TIMEOUT).output
    session.sh("git checkout test_app.py").ok()
    assert_quiet_and_whole(lab, session)


def test_the_everyday_installers_work_in_a_fresh_home(lab):
    NodeMirror(lab, *NODE_PACKAGES)
    lab.write("package.json", '{"license": "MIT", "dependencies": {"labpkg": "1.0.0"}}')
    session = lab.session(*UNSIGNED)
    assert session.sh("npx -y semver 1.2.3", TIMEOUT).ok() == "1.2.3\n"
    assert session.sh("npm install --silent -g semver && semver 2.0.0", TIMEOUT).ok() == "2.0.0\n"
    session.sh("yarn install && node -e 'require(\"labpkg\")'", TIMEOUT).ok()
    session.sh("pip install --user labpkg && python -c 'import labpkg'", TIMEOUT).ok()
    # What nvm checks before it will do anything.
    session.sh("! env | grep -iE '^(npm_config_)?prefix=' && ! grep -s prefix ~/.npmrc").ok()
    session.finish()
    assert_quiet(lab)


class NodeReleases:
    """nodejs.org, whose releases only say which they are."""
    LTS = {"v23.1.0": False, "v22.11.0": "Jod", "v22.9.0": False, "v20.19.1": "Iron",
           "v20.1.0": False, "v18.0.0": False}
    DAMAGED = "v18.0.0"

    def __init__(self):
        self._files = {"/dist/index.json": json.dumps(
            [{"version": version, "lts": name} for version, name in self.LTS.items()])}
        for version in self.LTS:
            name = f"node-{version}-linux-{NODE_ARCHITECTURE}"
            archive = self._archive(name, version)
            self._files[f"/dist/{version}/SHASUMS256.txt"] = \
                f"{hashlib.sha256(archive).hexdigest()}  {name}.tar.xz\n"
            self._files[f"/dist/{version}/{name}.tar.xz"] = \
                self._archive(name, "other") if version == self.DAMAGED else archive

    @staticmethod
    def _archive(name, says):
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:xz") as archive:
            for program, line in (("node", f"echo {says} $version"), ("npm", "node")):
                text = f"#!/bin/sh\n{line}\n"
                member = tarfile.TarInfo(f"{name}/bin/{program}")
                member.size, member.mode = len(text), 0o755
                archive.addfile(member, io.BytesIO(text.encode()))
        return packed.getvalue()

    def __call__(self, request):
        return self._files.get(request.path, Response("", 404))


@pytest.fixture
def pinned(lab):
    """Gives what `node --version` says under an .nvmrc of this text."""
    lab.serve("nodejs.org", NodeReleases())
    lab.write(".nvmrc", "system\n")
    session = lab.session()
    return lambda text, command="node --version": session.sh(
        f"printf '{text}' >.nvmrc && mkdir -p below && cd below && {command}")


def test_node_follows_the_nvmrc(lab, pinned):
    own = pinned("system").ok()
    assert pinned(own.split(".")[0]).ok() == own and not lab.sites["nodejs.org"].requests
    for text, version in [("22", "v22.11.0"), ("v20.1.0\\n", "v20.1.0"), ("lts/iron", "v20.19.1"),
                          ("lts/*", "v22.11.0"), ("node", "v23.1.0"),
                          ("\\xef\\xbb\\xbf# why\\r\\n\\r\\n  22.9 \\r\\n", "v22.9.0")]:
        assert pinned(text).ok() == f"{version}\n", text
    asked = len(lab.sites["nodejs.org"].requests)
    assert pinned("lts/iron", "npm").ok() == "v20.19.1\n"
    assert pinned("22", "ls ~/.nvm/versions/node/v22.11.0/bin").ok() == "node\nnpm\n"
    assert pinned("22", "version=mine node").ok() == "v22.11.0 mine\n"
    assert len(lab.sites["nodejs.org"].requests) == asked

    for text, cause in [("18", "checksum"), ("2", "no such release")]:
        result = pinned(text)
        assert result.ok() == own and cause in result.stderr and "instead" in result.stderr


def test_the_entrypoint_runs_no_program_and_a_second_terminal_rewrites_nothing(lab):
    session = lab.session()
    assert [event["argv"][0] for event in lab.events(type="exec")] == ["/bin/sh", "bash"]
    session.sh("echo added >>/etc/claude-code/CLAUDE.md").ok()
    assert lab.cli("shell", "--", "tail", "-n1", "/etc/claude-code/CLAUDE.md").ok() == "added\n"
