"""Many detached sessions at once on the lab's cluster."""
import contextlib
import time

from lab import Response, wait_until
from lab.cluster import Cluster
from lab.lab import Lab

from .table import Row, duration

TIMEOUT = 600
# Each waits until the last has started, so that all run at one time.
WORK = """until curl -fs localhost:$0 >/dev/null; do sleep 1; done
          echo $SRANDOM >result && git add result && git commit -qm 'From a pod'"""


def fleet(rig):
    """Twenty `run -d --clone --kube` at once on the lab's one-node cluster, until all run, and
    until their commits have come back.
    """
    count = rig.size(20)
    with contextlib.closing(Cluster(rig.lab.bench)) as cluster, \
            contextlib.closing(Lab(rig.lab.bench)) as lab:
        namespace = cluster.admit(lab)
        gate = lab.serve("gate.example", lambda request: Response("", 200 if seconds else 503),
                         address="127.0.0.1", port=0)
        seconds, began = None, time.monotonic()
        launchers = [lab.start("run", "-d", "--clone", "--kube", "lab", "--host-port",
                               str(gate.port), "--", "bash", "-c", WORK, str(gate.port))
                     for _ in range(count)]
        started = sum(launcher.wait(TIMEOUT).status == 0 for launcher in launchers)
        seconds = time.monotonic() - began
        wait_until(lambda: not lab.supervisors() and not cluster.leftovers(namespace),
                   "the sessions' end", TIMEOUT)
        commits = lab.git("log", "--all", "--format=%s").count("From a pod")
        yield Row(f"{count} of `run -d --clone --kube` at once",
                  f"{started} running after {duration(seconds)}; {commits} commits came back", "",
                  "all", started == commits == count)
