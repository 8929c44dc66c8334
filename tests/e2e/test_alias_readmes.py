"""Fifty lines of the kinds that popular images' READMEs have, under the alias and under Docker.

Each side runs the line as it is, with default settings, in a folder of its own.
docs/docker-alias.md has the figure. The same result means the same exit status, standard output or
server's answer, and names of the files left in the mounted folder; ours must also be the user's.

A model chose the lines, so they are no random sample. They follow the READMEs of busybox, bash,
python, node, gcc, nginx, redis and postgres, and lines common elsewhere, such as PyTorch's without
--gpus. The images are stand-ins with the real programs and the official images' accounts, volumes
and start-up steps. Docker's side has no network, so packages come from files and its servers are
asked from inside. It also goes without PyTorch's memlock=-1 where the engine cannot grant that.
"""
import contextlib
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from lab import wait_until
from lab.popular_images import PopularImages
from lab.process import Process, Terminal

CAP_SYS_RESOURCE = 24
MANUAL = Path(__file__).parents[2] / "docs/docker-alias.md"
FILES = {
    "script.sh": "echo $((6 * 7)) from bash\n",
    ".env": "GREETING=hello\n",
    "script.py": "open('result.txt', 'w').write('from python')\nprint('written')\n",
    "train.py": "import multiprocessing.shared_memory as shared, resource\n"
                "block = shared.SharedMemory(create=True, size=100 << 20)\n"
                "block.buf[:] = bytes(block.size)\nblock.unlink()\n"
                "open('/workspace/model.pt', 'w').write('weights')\n"
                "print(resource.getrlimit(resource.RLIMIT_STACK))\n",
    "download.py": "import pathlib\ncache = pathlib.Path.home() / '.cache'\n"
                   "(cache / 'huggingface/model').write_text('weights')\n"
                   "(cache / 'torch').mkdir()\nprint(cache)\n",
    "requirements.txt": "./labpkg-1.0-py3-none-any.whl\n",
    "wheel/labpkg.py": "GREETING = 'installed'\n",
    "wheel/labpkg-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: labpkg\nVersion: 1.0\n",
    "wheel/labpkg-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
    "wheel/labpkg-1.0.dist-info/RECORD": "",
    "app.py": "import labpkg\nprint(labpkg.GREETING)\n",
    "script.js": "require('fs').writeFileSync('result.txt', 'from node'); console.log('written')\n",
    "server.js": "require('http').createServer((_, reply) => reply.end('served')).listen(3000)\n",
    "package.json": '{"name": "app", "dependencies": {"dep": "file:dep.tgz"}}\n',
    ".npmrc": "audit=false\nfund=false\nupdate-notifier=false\nloglevel=error\n",
    "package/package.json": '{"name": "dep", "version": "1.0.0"}\n',
    "myapp.c": '#include <stdio.h>\nint main(void) { puts("compiled"); }\n',
    "Makefile": "myapp:\n",
    "content/index.html": "my page\n",
    "nginx.conf": "user nginx;\nevents {}\nhttp { server { listen 80; return 200 'mine'; } }\n",
    "conf/redis.conf": "maxmemory 12mb\n",
    "init.sql": "CREATE TABLE seeded AS SELECT 42 AS answer;\n",
    "password": "made-up\n",
}
PREPARE = """python3 -m zipfile -c labpkg-1.0-py3-none-any.whl wheel/*
    tar -czf dep.tgz package; tar -cf earlier.tar content; mkdir cache data work"""

PAGE = "busybox wget -qO- http://127.0.0.1:$PORT/"
CURL = "curl -fsS http://127.0.0.1:$PORT/"
REDIS = "for each in 'set a b' save 'config get maxmemory'; do redis-cli -e -p $PORT $each; done"
PSQL = "PGPASSWORD=made-up psql -h 127.0.0.1 -p $PORT -U postgres -c "
SQL = PSQL + "'CREATE TABLE t (a int); SHOW shared_buffers'"


@dataclass
class Line:
    text: str  # NAME and VOLUME stand for fresh names, and IMAGE:x for the stand-in
    typed: str = ""
    client: str = ""  # a server's, which runs until it succeeds
    port: int = 0  # the server's, inside
    outside: int = 0  # on the host, if the line chooses it
    then: str = ""  # looks at what the line left in its folder
    advice: str = ""  # the way forward, where the result is not Docker's


APP = '--rm -v "$PWD":/app -w /app'
LINES = [
    Line("IMAGE:busybox echo Hello"),
    Line("-it --rm IMAGE:busybox", typed="echo $((6 * 7))%; exit 3\r"),
    Line("-it IMAGE:debian bash", typed="echo $((6 * 7))%; exit\r"),
    Line("--rm IMAGE:debian cat /etc/os-release"),
    Line('-it --rm -v "$PWD/script.sh":/script.sh:ro IMAGE:debian bash /script.sh'),
    Line("--rm IMAGE:debian sh -c 'apt-get -o Acquire::Retries=0 update && "
         "apt-get install -y curl'", advice="--as-root"),
    Line('--rm -v VOLUME:/data -v "$PWD":/backup IMAGE:busybox tar cvf /backup/backup.tar /data',
         then="tar -tf backup.tar"),
    Line('--rm -v VOLUME:/data -v "$PWD":/backup IMAGE:busybox '
         "tar xf /backup/earlier.tar -C /data"),
    Line("--rm -i IMAGE:busybox wc -l", typed="one\ntwo\n"),
    Line("--rm --env-file .env -e TZ=UTC IMAGE:debian printenv GREETING TZ"),
    Line("-d --name NAME IMAGE:debian sleep infinity", client="true"),
    Line("--rm --privileged IMAGE:debian true", advice="use --as-root, --cap-add or --gpus"),
    Line("--rm -v SOCKET:/var/run/docker.sock IMAGE:debian true", advice="security.permit"),

    Line('-it --rm --name NAME -v "$PWD":/usr/src/myapp -w /usr/src/myapp IMAGE:python '
         "python script.py", then="cat result.txt"),
    Line("-it --rm IMAGE:python", typed="print(f'{6 * 7}%'); exit()\r"),
    Line(APP + " IMAGE:python sh -c 'pip install -q -r requirements.txt && python app.py'"),
    Line('-d -p 8000:8000 -v "$PWD/content":/srv -w /srv IMAGE:python python -m http.server',
         client=CURL, port=8000, outside=8000),
    Line('--rm --ipc=host --ulimit memlock=-1 --ulimit stack=67108864 -v "$PWD":/workspace '
         "IMAGE:python python /workspace/train.py", then="cat model.pt"),
    Line('--rm --shm-size 1g -v "$PWD/cache":/root/.cache/huggingface '
         '-v "$PWD/download.py":/download.py IMAGE:python python /download.py',
         then="cat cache/model"),
    Line('-d -p 8888:8888 -v "$PWD/content":/home/jovyan/work IMAGE:notebook',
         client=CURL + "work/", port=8888, outside=8888),
    Line("--rm --add-host=host.docker.internal:host-gateway IMAGE:python "
         "curl -sS http://host.docker.internal:11434", advice="--host-port PORT"),

    Line('-it --rm --name NAME -v "$PWD":/usr/src/app -w /usr/src/app IMAGE:node node script.js',
         then="cat result.txt"),
    Line(APP + " IMAGE:node sh -c 'npm install >/dev/null && npm ls'", then="ls node_modules"),
    Line(APP + " -v /app/node_modules IMAGE:node sh -c 'npm install >/dev/null && npm ls'"),
    Line("--rm --network host IMAGE:node node -v", advice="--host-port"),
    Line('-e "NODE_ENV=production" -u "node" -m "300M" --memory-swap "1G" -w "/home/node/app" '
         "--name NAME IMAGE:node "
         "node -p 'process.env.NODE_ENV + process.getuid() + process.cwd()'"),
    Line("-it --init IMAGE:node", typed="console.log(6 * 7 + '%'); process.exit()\r"),
    Line('-d -p 3000:3000 --init -v "$PWD":/app -w /app IMAGE:node node server.js',
         client=CURL, port=3000, outside=3000),

    Line('--rm -v "$PWD":/usr/src/myapp -w /usr/src/myapp IMAGE:gcc gcc -o myapp myapp.c',
         then="./myapp"),
    Line('--rm -v "$PWD":/usr/src/myapp -w /usr/src/myapp IMAGE:gcc make', then="./myapp"),
    Line('--rm -u "$(id -u):$(id -g)" --mount type=bind,source="$PWD",target=/src -w /src '
         "IMAGE:gcc make", then="./myapp"),

    Line('--name NAME -v "$PWD/content":/usr/share/nginx/html:ro -d IMAGE:nginx',
         client=PAGE, port=80),
    Line("--name NAME -d -p 8080:80 IMAGE:nginx", client=PAGE, port=80, outside=8080),
    Line('--name NAME -v "$PWD/nginx.conf":/etc/nginx/nginx.conf:ro -d IMAGE:nginx',
         client=PAGE, port=80),
    Line("--rm --entrypoint=cat IMAGE:nginx /etc/nginx/nginx.conf"),
    Line("-d -P IMAGE:nginx", client=PAGE, port=80),
    Line("-d -p 80:80 IMAGE:nginx", advice="-p 8080:80"),
    Line("-d --restart unless-stopped -p 8080:80 IMAGE:nginx", advice="leave it out"),
    Line("-d -p 21000-21010:21000-21010 IMAGE:busybox httpd -f -p 21005 -h /etc",
         client=PAGE + "group", port=21005, outside=21005),

    Line("--name NAME -d IMAGE:redis", client=REDIS, port=6379),
    Line("--name NAME -d -p 6379:6379 IMAGE:redis redis-server --save 60 1 --loglevel warning",
         client=REDIS, port=6379, outside=6379),
    Line('-d -v "$PWD/data":/data IMAGE:redis --appendonly yes', client=REDIS, port=6379),
    Line('-d -v "$PWD/conf":/usr/local/etc/redis --name NAME IMAGE:redis '
         "redis-server /usr/local/etc/redis/redis.conf", client=REDIS, port=6379),
    Line("--network some-network --rm IMAGE:redis redis-cli -h some-redis", advice="--host-port"),

    Line("--name NAME -e POSTGRES_PASSWORD=made-up -p 5432:5432 -d IMAGE:postgres",
         client=SQL, port=5432, outside=5432),
    Line("-d --name NAME -e POSTGRES_PASSWORD=made-up -e PGDATA=/var/lib/postgresql/data/pgdata "
         '-v "$PWD/data":/var/lib/postgresql/data IMAGE:postgres', client=SQL, port=5432,
         then="cat data/pgdata/PG_VERSION"),
    Line("-d -e POSTGRES_PASSWORD=made-up -v VOLUME:/var/lib/postgresql/data IMAGE:postgres",
         client=SQL, port=5432),
    Line("-d --name NAME -e POSTGRES_PASSWORD=made-up IMAGE:postgres -c shared_buffers=256MB "
         "-c max_connections=200", client=SQL, port=5432),
    Line('-d -e POSTGRES_PASSWORD_FILE=/run/secrets/password -v "$PWD/password":/run/secrets/'
         'password:ro -v "$PWD/init.sql":/docker-entrypoint-initdb.d/init.sql IMAGE:postgres',
         client=PSQL + "'TABLE seeded'", port=5432),
    Line("-i --rm IMAGE:postgres cat /usr/share/postgresql/postgresql.conf.sample"),
]


@pytest.fixture(scope="module")
def images(bench):
    return PopularImages(bench.engine)


def may_raise_limits():
    bounding = re.search(r"CapBnd:\s*(\w+)", Path("/proc/self/status").read_text())[1]
    return int(bounding, 16) >> CAP_SYS_RESOURCE & 1


class Side:
    """One run of a line, which starts at once."""

    def __init__(self, lab, images, line, ours, cleanup):
        self._lab, self._line = lab, line
        self._label = f"lab-{lab.folder.name}-{'ours' if ours else 'plain'}"
        self.folder = lab.mkdir(lab.home / self._label)
        for name, content in FILES.items():
            lab.write(self.folder / name, content)
        lab.host(PREPARE, cwd=self.folder).ok()

        text = re.sub(r"IMAGE:(\w+)", lambda match: images[match[1]], line.text)
        text = re.sub("NAME|VOLUME", self._label, text)
        text = text.replace("SOCKET", lab.engine.host.removeprefix("unix://"))
        if not ours and not may_raise_limits():  # Docker would refuse to start
            text = text.replace("--ulimit memlock=-1", "")
        # The lab's engine has no bridge, and Docker's side must have no route out either.
        run = "claude-sandbox docker run" if ours else "docker run --network=none"
        cleanup.callback(self._remove)
        self._process = lab.spawn(["bash", "-c", f"exec {run} --label {self._label} {text}"],
                                  kind=Terminal if "-it" in text.split() else Process,
                                  cwd=self.folder, env={"TERM": "xterm"})

    def _remove(self):
        found = self._lab.docker("ps", "-aq", f"--filter=label={self._label}").ok()
        for container in found.split():
            self._lab.engine.call("DELETE", f"/containers/{container}", force=1, v=1)
        self._lab.engine.call("DELETE", f"/volumes/{self._label}")

    def finish(self):
        if not isinstance(self._process, Terminal):
            self._process.send(self._line.typed)
            self._process.close_stdin()
        elif self._line.typed:
            self._process.expect(r"[#>] ")
            self._process.send(self._line.typed)
        self.result = self._process.wait()
        if self._line.client:
            self.container = self.result.ok().strip()
        return self.result

    def state(self):
        return self._lab.inspect(self.container)["State"]

    def ask_server(self, programs_of, port):
        """From the host if `port` is one of its own, or else from the container's network."""
        network = [] if port else [f"--net=/proc/{self.state()['Pid']}/ns/net"]

        def ask():
            assert self.state()["Running"], self._lab.docker("logs", self.container)
            asked = subprocess.run(
                ["nsenter", f"--mount=/proc/{programs_of.state()['Pid']}/ns/mnt", *network,
                 "sh", "-ec", self._line.client], capture_output=True, text=True,
                env={"PATH": "/usr/bin:/bin", "PORT": str(port or self._line.port)})
            return asked.returncode == 0 and [asked.stdout]
        return wait_until(ask, "the server's answer")

    def left_behind(self):
        names = sorted(str(path.relative_to(self.folder)) for path in
                       [*self.folder.glob("*"), *self.folder.glob("*/*")])
        return names, self._lab.host(self._line.then, cwd=self.folder, root=True).ok()


@pytest.mark.parametrize("line", LINES, ids=lambda line: "_".join(shlex.split(line.text))[:70])
def test_a_line_gives_dockers_result_or_the_way_forward(lab, images, line):
    with contextlib.ExitStack() as cleanup:
        ours = Side(lab, images, line, True, cleanup)
        if line.advice:
            result = ours.finish()
            said = [each for each in result.stderr.splitlines() if "claude-sandbox" in each]
            assert result.status != 0 and any(line.advice in each for each in said), result
            return
        plain = Side(lab, images, line, False, cleanup)
        got, wanted = ours.finish(), plain.finish()
        assert got.status == wanted.status == (3 if "exit 3" in line.typed else 0), (got, wanted)
        if line.client:
            chosen = re.search(r":(\d+) leads to", got.stderr)
            assert bool(chosen) == ("-P" in line.text.split())
            assert ours.ask_server(plain, int(chosen[1]) if chosen else line.outside) \
                == plain.ask_server(plain, None)
            lab.docker("stop", "--time=0" if "IMAGE:redis" not in line.text else "--time=60",
                       ours.container, plain.container).ok()
        elif line.typed and "-it" in line.text:  # the prompts have the host's name
            assert "42%" in got.stdout and "42%" in wanted.stdout
        else:
            assert got.stdout == wanted.stdout
        assert ours.left_behind() == plain.left_behind()
        # The engine itself makes a mount point, as root.
        assert {path.lstat().st_uid for path in ours.folder.rglob("*")
                if f"/app/{path.name} " not in line.text} == {lab.uid}


def test_the_manual_has_the_figure():
    same = sum(not line.advice for line in LINES)
    assert len(LINES) == 50 and same >= 40
    assert f"{same} of 50 lines" in " ".join(MANUAL.read_text().split())
