"""Honest programs whose calls meet a signal, to run in a sandbox and under plain Docker alike."""
import shutil

# Each prints how many of COUNT tries failed.
PYTHON = """
import http.server, os, signal, subprocess, sys, urllib.request

def start_a_child():
    signal.signal(signal.SIGCHLD, lambda *_: None)
    return subprocess.Popen(["/bin/true"])

def execv():
    if not (pid := os.fork()):
        try:
            start_a_child()
            os.execv("/bin/true", ["true"])
        finally:
            os._exit(1)
    return os.waitpid(pid, 0)[1] == 0

class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(b"HTTP/1.0 200 OK\\r\\n\\r\\npage")

def urlopen():
    with start_a_child():
        try:
            return urllib.request.urlopen(f"http://127.0.0.1:{server.server_port}").read()
        except OSError:
            return False

server = http.server.HTTPServer(("127.0.0.1", 0), Page)
if not (serving := os.fork()):
    server.serve_forever()
print(sum(not globals()[sys.argv[1]]() for _ in range(int(sys.argv[2]))))
os.kill(serving, signal.SIGKILL)
"""
SHELL = """
failed=0
for _ in $(seq "$3"); do "$1" -c "$2" || failed=$((failed + 1)); done
echo $failed
"""

PROGRAMS = {
    "Python: `Popen`, then `urlopen`": ["python3", "signalled.py", "urlopen"],
    "Python: `Popen`, then `os.execv`": ["python3", "signalled.py", "execv"],
    "mksh: `/bin/true & echo x >file`": ["sh", "signalled.sh", "./mksh",
                                         "/bin/true & echo x >/tmp/file"],
}


def install(lab):
    """Puts them in the repository. Add the count to one of PROGRAMS to run it there."""
    mksh = shutil.which("mksh-static")
    assert mksh, "the package mksh is missing"
    with open(mksh, "rb") as program:
        lab.write("mksh", program.read(), 0o755)
    lab.write("signalled.py", PYTHON)
    lab.write("signalled.sh", SHELL)
