"""What observing system calls costs a program that does not know of it."""
import io
import tarfile

from lab import signalled

from .commands import compare_inside, timed
from .table import Row, ratio_row

FILES_IN_A_FOLDER = 50


def signals(rig):
    """How many of 10,000 tries fail for programs that have a `SIGCHLD` handler and make a call
    while a child ends.
    """
    count = rig.size(10_000)
    signalled.install(rig.lab)
    for name, program in signalled.PROGRAMS.items():
        ours, plain = (int(rig.output(contender(*program, str(count))))
                       for contender in (rig.sandbox, rig.docker))
        yield Row(f"{name}, {count:,} times", f"{ours} fail", f"`docker run` {plain} fail", "none",
                  ours == 0)


def _archive(count):
    packed, text = io.BytesIO(), b"int value;\n" * 100
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for number in range(count):
            member = tarfile.TarInfo(f"module{number // FILES_IN_A_FOLDER}/file{number}.c")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text))
    return packed.getvalue()


def create(rig):
    """`tar -x` of 50,000 files of about 1 KB, timed inside: into `node_modules`, and into a folder
    that is synced meanwhile.
    """
    count, lab = rig.size(50_000), rig.lab
    repo = lab.make_repo(lab.home / "unpacking")
    lab.write(repo / "files.tar", _archive(count))
    lab.write(repo / ".gitignore", "node_modules\n")
    # Each run has a folder of its own: ext4 is slow to use an inode again that was just freed.
    for place, folder in ("a dependency folder", "node_modules"), ("the synced workspace", "src"):
        unpack = timed('tar -xf files.tar -C "$new"',
                       before=f"mkdir -p {folder}; new=$(mktemp -dp {folder}); sync")
        yield ratio_row(f"Creating {count:,} files in {place}",
                        *compare_inside(rig, unpack, repo), 1.1)
