"""Every name that is written below a folder, however briefly, by inotify."""
import ctypes
import os
import select
import struct
import threading
from pathlib import Path

IN_MODIFY, IN_MOVED_FROM, IN_MOVED_TO, IN_CREATE, IN_DELETE = 0x2, 0x40, 0x80, 0x100, 0x200
IN_Q_OVERFLOW, IN_ONLYDIR, IN_DONT_FOLLOW, IN_ISDIR = 0x4000, 1 << 24, 1 << 25, 1 << 30
WRITES = IN_MODIFY | IN_MOVED_FROM | IN_MOVED_TO | IN_CREATE | IN_DELETE
EVENT = struct.Struct("iIII")

_libc = ctypes.CDLL(None, use_errno=True)


class Watcher:
    """After the `with` block, `written` has each path that was made, changed, moved or removed.

    A new folder is listed once it is watched, so only what came and went within that moment
    is missed. A test that must miss nothing makes the folders beforehand.
    """

    def __init__(self, root):
        self.written = set()
        self._root = root
        self._folders = {}
        self._overflowed = False

    def __enter__(self):
        self._events = _libc.inotify_init1(os.O_CLOEXEC)
        assert self._events >= 0, os.strerror(ctypes.get_errno())
        self._watch(Path())
        self._ending = os.eventfd(0)
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        os.eventfd_write(self._ending, 1)
        self._thread.join()
        os.close(self._events)
        os.close(self._ending)
        assert not self._overflowed, "the watcher lost events"

    def below(self, *paths):
        """What was written at these paths or under them."""
        return sorted(written for written in self.written
                      if any(Path(written).is_relative_to(path) for path in paths))

    def _watch(self, top):
        """Returns the paths that are there already."""
        found, pending = [], [top]
        while pending:
            folder = pending.pop()
            watch = _libc.inotify_add_watch(self._events, bytes(self._root / folder),
                                            WRITES | IN_ONLYDIR | IN_DONT_FOLLOW)
            try:
                entries = list(os.scandir(self._root / folder))
            except (FileNotFoundError, NotADirectoryError):
                entries = []
            self._folders[watch] = folder
            found += [str(folder / entry.name) for entry in entries]
            pending += [folder / entry.name for entry in entries
                        if entry.is_dir(follow_symlinks=False)]
        return found

    def _run(self):
        while self._events in select.select([self._events, self._ending], [], [])[0]:
            data, at = os.read(self._events, 1 << 16), 0
            while at < len(data):
                watch, mask, _, length = EVENT.unpack_from(data, at)
                at += EVENT.size + length
                self._note(watch, mask, os.fsdecode(data[at - length:at].rstrip(b"\0")))

    def _note(self, watch, mask, name):
        self._overflowed |= bool(mask & IN_Q_OVERFLOW)
        if not name:
            return
        path = self._folders[watch] / name
        self.written.add(str(path))
        if mask & IN_ISDIR and mask & (IN_CREATE | IN_MOVED_TO):
            self.written.update(self._watch(path))
