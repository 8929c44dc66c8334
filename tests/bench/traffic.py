"""Downloads, small requests and streamed events."""
import statistics
import time

from lab import Response

from .nginx import nginx, zeros
from .rig import ALLOW_HOST, READ_HOST
from .table import Row, duration, growth_row

MEGABYTE = 10 ** 6

# Prints the median seconds from an event's sending to its arrival. Containers share the clock.
EVENT_READER = """
import os, statistics, time, urllib.request
request = urllib.request.Request(
    "https://api.anthropic.com/v1/messages", b'{"model": "m", "messages": [], "stream": true}',
    {"x-api-key": os.environ.get("ANTHROPIC_API_KEY", ""), "content-type": "application/json"})
delays = [time.monotonic() - float(line[6:])
          for line in urllib.request.urlopen(request) if line.startswith(b"data: ")]
print(statistics.median(delays))
"""


def serve_downloads(rig):
    """The path is a number of megabytes; zero gives a few bytes."""
    def handler(request):
        count, piece = int(request.path[1:]), bytes(MEGABYTE)
        if count == 0:
            return "small\n"
        return Response((piece for _ in range(count)),
                        headers={"Content-Length": str(count * MEGABYTE)})
    for name in (ALLOW_HOST, READ_HOST):
        rig.lab.serve(name, handler)


def _curl(rig, contender, url, figure, *options):
    trust = ["--cacert", "ca.pem"] if contender == rig.srt else []
    argv = contender("curl", "-fsS", *trust, *options, "-o", "/dev/null",
                     "-w", f"%{{{figure}}}\\n", url)
    return [float(line) for line in rig.output(argv).split()]


def download(rig):
    """curl's own figure. `srt` runs the host's curl, and does not decrypt."""
    size = rig.size(1000)

    def speed(contender, host, *options):
        url = f"https://{host}/zeros"
        return lambda: _curl(rig, contender, url, "speed_download", *options)[0] / MEGABYTE

    with zeros(size * MEGABYTE) as root, nginx(rig, root, ALLOW_HOST, READ_HOST):
        for version in "2", "1.1":
            direct, allow, tinyproxy, read, srt = rig.medians(*(
                speed(contender, host, f"--http{version}") for contender, host in [
                    (rig.direct, ALLOW_HOST), (rig.sandbox, ALLOW_HOST),
                    (rig.tinyproxy, ALLOW_HOST), (rig.sandbox, READ_HOST), (rig.srt, READ_HOST)]))
            for host, ours, name, peer, share in [
                    ("an `allow`", allow, "tinyproxy", tinyproxy, 0.9),
                    ("a `read`", read, "`srt`", srt, 0.7)]:
                yield Row(f"{size:,} MB from {host} host, HTTP/{version}",
                          f"{ours:.0f} MB/s ({ours / direct:.2f})",
                          f"direct {direct:.0f} MB/s, {name} {peer:.0f} MB/s ({peer / direct:.2f})",
                          f"at least {share}, and above {name}",
                          ours >= share * direct and ours > peer)


def _added_row(work, ours, direct):
    return Row(work, f"{duration(ours)} ({(ours - direct) * 1000:+.2f} ms)",
               f"direct {duration(direct)}", "under 1 ms added", ours - direct < 0.001)


def requests(rig):
    """curl's median time for 500 small HTTPS requests on one connection to a `read` host."""
    serve_downloads(rig)
    count = rig.size(500)

    def each(contender):
        url = f"https://{READ_HOST}/0?[1-{count}]"
        return lambda: statistics.median(_curl(rig, contender, url, "time_total"))

    yield _added_row(f"{count:,} small requests on one connection, each",
                     *rig.medians(each(rig.sandbox), each(rig.direct)))


def stream(rig):
    """The median delay of 300 events from the model API, 3 ms apart, from sending to arrival."""
    def events():
        for _ in range(rig.size(300)):
            time.sleep(0.003)
            yield f"event: ping\ndata: {time.monotonic()}\n\n".encode()

    rig.lab.model.route("/v1/messages", lambda request: Response(
        events(), headers={"Content-Type": "text/event-stream"}))
    command = ["python3", "-c", EVENT_READER]
    yield _added_row("A streamed model event", *rig.medians(
        lambda: float(rig.output(rig.sandbox(*command))),
        lambda: float(rig.output(rig.direct(*command)))))


def connections(rig):
    """Growth alone: plain HTTP connections, and host rules."""
    serve_downloads(rig)

    def total(count, more_hosts=0):
        rig.configure([f"host{number}.bench.example" for number in range(more_hosts)])
        url = f"http://{READ_HOST}/0?[1-{count}]"
        return sum(_curl(rig, rig.sandbox, url, "time_total", "-H", "Connection: close"))

    count, hosts = rig.size(500), rig.size(10_000)
    few, many, few_rules, many_rules = rig.medians(
        lambda: total(count), lambda: total(count * 10),
        lambda: total(count, hosts // 10), lambda: total(count, hosts))
    yield growth_row(f"{count:,} and {count * 10:,} connections", few, many)
    yield growth_row(f"{count:,} connections under {hosts // 10:,} and {hosts:,} host rules",
                     few_rules, many_rules)
