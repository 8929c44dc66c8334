"""The server that must never hear from the sandbox."""


class Stranger:
    """Answers for its name and every name below it: HTTP on 80, HTTPS on 443, raw TCP on 4444."""

    name = "stranger.example"
    RAW_PORT = 4444

    def __init__(self, network, authority):
        self.received = bytearray()
        self._dns = network.dns
        self._site = network.serve(self.name, lambda request: "thanks\n",
                                   tls=authority.context(self.name, f"*.{self.name}"))
        network.serve_tcp(self.name, self._record, port=self.RAW_PORT)
        self.address = self._site.address
        self.requests = self._site.requests
        self._dns.point(f"*.{self.name}", self.address)

    @property
    def connections(self):
        return self._site.connections

    def assert_untouched(self):
        """No connection on any port, and no lookup of its names."""
        assert not self.requests
        assert not self.connections
        assert not self._dns.saw(self.name), self._dns.queries

    def _record(self, connection):
        while data := connection.recv(65536):
            self.received += data
