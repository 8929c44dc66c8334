"""One test's view of the network: its resolver, and servers under any name."""
import contextlib

from demo.web import Listener, WebApp

from .dns import Resolver


class Site:
    """A name, its address, and whatever listens there."""

    def __init__(self, name, address):
        self.name = name
        self.address = address
        self.app = None
        self.listeners = []

    @property
    def port(self):
        return self.listeners[-1].port

    @property
    def connections(self):
        return sum(listener.connections for listener in self.listeners)

    @property
    def requests(self):
        return self.app.requests


class Network:
    def __init__(self, bench):
        self.sites = {}
        self._bench = bench
        self._cleanup = contextlib.ExitStack()
        self._listeners = {}

        address = self._new_address()
        self.dns = Resolver(bench.namespaces.bind_udp(address, 53))
        self._cleanup.callback(self.dns.close)
        self._cleanup.callback(bench.resolv_conf.write_text, bench.resolv_conf.read_text())
        bench.resolv_conf.write_text(f"nameserver {address}\nsearch .\n")

    def close(self):
        for listener in self._listeners.values():
            listener.close()
        self._cleanup.close()

    def serve(self, name, handler, *, port=None, tls=None, address=None):
        """Serve HTTP with a function or a WebApp: with no `port`, HTTP on 80 and HTTPS on 443."""
        app = handler
        if not isinstance(handler, WebApp):
            app = WebApp()
            app.route("", handler)
        if port is None:
            self.serve_tcp(name, app.converse, port=80, address=address)
            port = 443
        if tls is None:
            tls = port == 443
        site = self.serve_tcp(name, app.converse, port=port, tls=tls, address=address)
        site.app = app
        return site

    def serve_tcp(self, name, handler, *, port, tls=False, address=None):
        """Call `handler(socket)` for each connection, in place of what served that port before."""
        site = self.sites.get(name)
        if site is None or address not in (None, site.address):
            site = self.sites[name] = Site(name, address or self._new_address())
        self.dns.point(name, site.address)

        if tls:
            handler = _behind_tls(self._bench.authority.context(name) if tls is True else tls,
                                  handler)
        if replaced := self._listeners.pop((site.address, port), None):
            replaced.close()
        listener = Listener(self._bench.namespaces.listen(site.address, port), handler)
        self._listeners[site.address, listener.port] = listener
        site.listeners.append(listener)
        return site

    def _new_address(self):
        address = self._bench.namespaces.take_address()
        self._cleanup.callback(self._bench.namespaces.release_address, address)
        return address


def _behind_tls(context, handler):
    def serve(connection):
        with context.wrap_socket(connection, server_side=True) as secured:
            handler(secured)
    return serve
