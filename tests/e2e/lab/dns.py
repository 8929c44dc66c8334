"""The launcher's only resolver. It records every name that it is asked for."""
import contextlib
import fnmatch
import socket
import struct
import threading

HEADER_SIZE = 12
TYPE_A, TYPE_AAAA = 1, 28
ANSWER_FLAGS, NXDOMAIN = 0x8580, 3


class Resolver:
    def __init__(self, datagrams):
        self.queries = []
        self.answering = threading.Event()  # while a test has it cleared, lookups wait
        self.answering.set()
        self._records = {}
        self._socket = datagrams
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def point(self, name, *addresses):
        """Make `name` or `*.name` resolve to these addresses, or with none, not exist."""
        self._records[name] = addresses

    def saw(self, text):
        return any(text.lower() in name for name in self.queries)

    def close(self):
        self.answering.set()
        with contextlib.suppress(OSError):  # wakes the reader, though it reports ENOTCONN
            self._socket.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._socket.close()

    def _serve(self):
        while True:
            query, peer = self._socket.recvfrom(4096)
            if peer is None:
                return
            self.answering.wait()
            with contextlib.suppress(OSError):
                self._socket.sendto(self._answer(query), peer)

    def _look_up(self, name):
        if name in self._records:
            return self._records[name]
        records = list(self._records.items())
        return next((found for pattern, found in records if fnmatch.fnmatch(name, pattern)), ())

    def _answer(self, query):
        labels, at = [], HEADER_SIZE
        while size := query[at]:
            labels.append(query[at + 1:at + 1 + size].decode("latin-1"))
            at += 1 + size
        (kind,) = struct.unpack_from("!H", query, at + 1)
        name = ".".join(labels).lower()
        self.queries.append(name)

        addresses = self._look_up(name)
        family = {TYPE_A: socket.AF_INET, TYPE_AAAA: socket.AF_INET6}.get(kind)
        packed = [socket.inet_pton(family, address) for address in addresses
                  if family == (socket.AF_INET6 if ":" in address else socket.AF_INET)]
        records = [struct.pack("!HHHIH", 0xC000 | HEADER_SIZE, kind, 1, 0, len(data)) + data
                   for data in packed]
        flags = ANSWER_FLAGS | (0 if addresses else NXDOMAIN)
        header = query[:2] + struct.pack("!HHHHH", flags, 1, len(records), 0, 0)
        return header + query[HEADER_SIZE:at + 5] + b"".join(records)
