"""The test lab: a real engine and real clients, with only the far end of the network ours."""
from demo.model import bash, read, say, tool, write
from demo.web import Request, Response, WebApp

from .process import wait_until

__all__ = ["Request", "Response", "WebApp", "bash", "read", "say", "tool", "wait_until", "write"]
