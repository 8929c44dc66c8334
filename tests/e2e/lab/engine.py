"""The little of the Engine API that the lab needs for its own housekeeping."""
import http.client
import json
import os
import socket
import urllib.parse

STATE_LABEL = "claude-sandbox.state"


class Engine:
    def __init__(self, host):
        self.host = host
        self._path = host.removeprefix("unix://")
        self.group = os.stat(self._path).st_gid

    def call(self, method, path, body=None, **query):
        """The decoded reply, or None where it is empty."""
        connection = http.client.HTTPConnection("localhost")
        with socket.socket(socket.AF_UNIX) as connection.sock:
            connection.sock.connect(self._path)
            connection.request(method, f"{path}?{urllib.parse.urlencode(query)}",
                               body and json.dumps(body), {"Content-Type": "application/json"})
            return json.loads(connection.getresponse().read() or "null")

    def containers_under(self, folder):
        """The ids of the sandboxes, running or not, whose state is kept below `folder`."""
        found = self.call("GET", "/containers/json", all=1,
                          filters=json.dumps({"label": [STATE_LABEL]}))
        return [container["Id"] for container in found
                if container["Labels"][STATE_LABEL].startswith(f"{folder}/")]
