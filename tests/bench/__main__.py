"""Measure the sandbox beside its peers, and print a Markdown table."""
import argparse
import sys
import time
import traceback

from . import calls, commands, fleet, footprint, real_work, remote, terminal, traffic, workspace
from .rig import Rig
from .table import HEADING

BENCHMARKS = {function.__name__: function for function in [
    commands.start, commands.files, workspace.copy, workspace.crossing, footprint.idle,
    commands.execs, commands.build, real_work.npm, real_work.task, workspace.checkout,
    traffic.download, traffic.requests, traffic.stream, commands.stop, footprint.memory,
    footprint.logs, traffic.connections, commands.rules, commands.sessions, calls.create,
    calls.signals, terminal.echo, terminal.flood, remote.remote_start, remote.remote_download,
    remote.remote_execs, remote.remote_build, fleet.fleet]}


def parse_arguments():
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=" ".join(BENCHMARKS))
    parser.add_argument("--srt", required=True, help="the node_modules that holds srt")
    parser.add_argument("--nginx", required=True, help="the program")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--quick", action="store_true", help="one round, at a tenth of each size")
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"no benchmark {' '.join(unknown)}; there are: {' '.join(BENCHMARKS)}")
    if options.quick:
        options.scale, options.rounds = 0.1, 1
    return options


def main():
    """A missed target is a result. Only a benchmark that could not run fails the whole."""
    options, table, broken = parse_arguments(), sys.stdout, []
    with Rig(options.srt, options.nginx, options.scale, options.rounds) as rig:
        rig.start()
        print(f"{rig.describe()}\n\n{HEADING}", file=table, flush=True)
        for name in options.names or BENCHMARKS:
            started = time.monotonic()
            rig.configure()
            try:
                for row in BENCHMARKS[name](rig):
                    print(row, file=table, flush=True)
            except AssertionError:
                traceback.print_exc()
                broken.append(name)
            print(f"({name} took {time.monotonic() - started:.0f} s)", file=sys.stderr)
    if broken:
        sys.exit(f"bench: could not run: {' '.join(broken)}")


if __name__ == "__main__":
    main()
