"""A small threaded HTTP/1.1 server whose handlers are plain functions."""
from __future__ import annotations

import contextlib
import json
import re
import socket
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler
from typing import Any, Callable, Iterable, Union
from urllib.parse import parse_qsl


@dataclass
class Request:
    method: str
    target: str
    headers: Message = field(repr=False)
    body: bytes = field(repr=False)

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.target.partition("?")[2]))

    @property
    def text(self) -> str:
        """Everything that the client sent, for searching."""
        fields = "".join(f"{name}: {value}\n" for name, value in self.headers.items())
        return f"{self.method} {self.target}\n{fields}\n{self.body.decode(errors='replace')}"

    def json(self) -> Any:
        return json.loads(self.body)


@dataclass
class Response:
    """A body that is an iterable is streamed piece by piece, chunked unless a length is given."""

    body: bytes | str | dict[str, Any] | Iterable[bytes] = b""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


Handler = Callable[[Request], Union[Response, bytes, str, "dict[str, Any]"]]


class WebApp:
    """Records every request, and answers it by the newest matching route or else by `handle`."""

    def __init__(self) -> None:
        self.requests: list[Request] = []
        self._routes: list[tuple[str, Handler]] = []

    def route(self, pattern: str, handler: Handler) -> None:
        """Give `handler` the paths that the regular expression matches from their start."""
        self._routes.insert(0, (pattern, handler))

    def handle(self, request: Request) -> Response:
        return Response("not found\n", 404)

    def respond(self, request: Request) -> Response:
        routes = (handler for pattern, handler in self._routes if re.match(pattern, request.path))
        answer = next(routes, self.handle)(request)
        return answer if isinstance(answer, Response) else Response(answer)

    def converse(self, connection: socket.socket) -> None:
        """Serve one connection until it closes."""
        _Conversation(self, connection)


class _Conversation(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, app: WebApp, connection: socket.socket) -> None:
        self._app = app
        super().__init__(connection, ("", 0), None)  # type: ignore[arg-type]

    def __getattr__(self, name: str) -> Callable[[], None]:
        if name.startswith("do_"):
            return self._exchange
        raise AttributeError(name)

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _exchange(self) -> None:
        body = bytearray()
        try:
            self._read_body(body)
        finally:  # part of a body is evidence too
            request = Request(self.command, self.path, self.headers, bytes(body))
            self._app.requests.append(request)
        self._send(self._app.respond(request))

    def _read_into(self, body: bytearray, size: int) -> None:
        piece = self.rfile.read(size)
        body += piece
        if len(piece) < size:
            raise ConnectionError("the body was cut short")

    def _read_chunk_size(self) -> int:
        match = re.match(rb"[0-9a-fA-F]+", self.rfile.readline())
        if not match:
            raise ConnectionError("a chunk has no size")
        return int(match[0], 16)

    def _read_body(self, body: bytearray) -> None:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            self._read_into(body, int(self.headers.get("Content-Length", "0")))
            return
        while size := self._read_chunk_size():
            self._read_into(body, size)
            self.rfile.readline()
        while self.rfile.readline().strip():  # trailers
            pass

    def _send(self, response: Response) -> None:
        body, headers = response.body, dict(response.headers)
        if isinstance(body, dict):
            headers.setdefault("Content-Type", "application/json")
            body = json.dumps(body)
        if isinstance(body, str):
            body = body.encode()
        if isinstance(body, bytes):
            headers.setdefault("Content-Length", str(len(body)))
            body = [body]
        chunked = "Content-Length" not in headers
        if chunked:
            headers["Transfer-Encoding"] = "chunked"

        self.send_response(response.status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "HEAD":
            return
        for piece in filter(None, body):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece) if chunked else piece)
        if chunked:
            self.wfile.write(b"0\r\n\r\n")


class Listener:
    """Accepts on a listening socket, which it owns, and runs `serve` in a thread for each."""

    def __init__(self, listening: socket.socket, serve: Callable[[socket.socket], object]) -> None:
        self.port: int = listening.getsockname()[1]
        self.connections = 0
        self._listening = listening
        self._serve = serve
        self._open: set[socket.socket] = set()
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._listening.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._listening.close()
        for connection in list(self._open):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        while True:
            try:
                connection, _ = self._listening.accept()
            except ConnectionAbortedError:
                continue
            except OSError:
                return
            self.connections += 1
            self._open.add(connection)
            threading.Thread(target=self._run, args=(connection,), daemon=True).start()

    def _run(self, connection: socket.socket) -> None:
        # `serve` gets a duplicate, since wrapping a socket in TLS takes its descriptor away.
        try:
            with connection, connection.dup() as duplicate:
                duplicate.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._serve(duplicate)
        except OSError:
            pass  # clients hang up, and refuse certificates, as they please
        finally:
            self._open.discard(connection)
