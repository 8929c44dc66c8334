"""A real web server in the lab's far namespace, for work that the lab's own would hold back."""
import contextlib
import os
import socket
import subprocess
import tempfile
from pathlib import Path

from lab import wait_until

CONFIG = """
daemon off;
user root root;
worker_processes 1;
pid pid;
events {{ }}
http {{
    access_log off;
    client_body_temp_path spool; proxy_temp_path spool; fastcgi_temp_path spool;
    scgi_temp_path spool; uwsgi_temp_path spool;
    keepalive_requests 1000000;
    output_buffers 2 256k;
    server {{
        listen {address}:443 ssl;
        http2 on;
        ssl_certificate chain.pem;
        ssl_certificate_key chain.pem;
        root {root};
    }}
}}
"""


def _answers(address):
    with socket.socket() as probe:
        return probe.connect_ex((address, 443)) == 0


@contextlib.contextmanager
def nginx(rig, root, *names):
    """Serves the folder `root` under these names, in HTTP/2 and HTTP/1.1."""
    namespaces = rig.lab.bench.namespaces
    address = namespaces.take_address()
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(namespaces.release_address, address)
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        (folder / "chain.pem").write_bytes(rig.lab.authority.chain(*names))
        (folder / "nginx.conf").write_text(CONFIG.format(address=address, root=root))
        with namespaces.far():
            server = cleanup.enter_context(subprocess.Popen(
                [rig.nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"],
                env={}, stdin=subprocess.DEVNULL))
        cleanup.callback(server.terminate)
        wait_until(lambda: _answers(address), "nginx")
        for name in names:
            rig.lab.dns.point(name, address)
        yield


@contextlib.contextmanager
def zeros(size):
    """A folder whose file `zeros` has this many bytes. In tmpfs, a hole takes no memory to read."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        Path(folder, "zeros").touch()
        os.truncate(Path(folder, "zeros"), size)
        yield folder
