"""Disks that are small enough to fill. They are mounted in the lab's own namespace."""
import contextlib
import subprocess


@contextlib.contextmanager
def mounted(path, *arguments):
    subprocess.run(["mount", *arguments, path], check=True)
    try:
        yield path
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)


def tmpfs(path, **options):
    return mounted(path, "-t", "tmpfs", "-o", ",".join(f"{k}={v}" for k, v in options.items()),
                   "small")
