"""The HTTP server of a simulated Ouster."""

import json
import logging
import socketserver
import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qsl

from wpm_ros.engine.packets.ouster_api import OusterApi, RefusalError

_log = logging.getLogger("wpm_ros")

MAX_BODY_BYTES = 16 * 2**10
"""The standard library limits the request line and the headers."""


class HttpServer(socketserver.ThreadingTCPServer):
    """This server answers for one sensor, on threads of its own, until it is closed."""

    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, host: str, port: int, api: OusterApi, sensor_path: str) -> None:
        super().__init__((host, port), _Handler)
        self.api, self.sensor_path = api, sensor_path
        threading.Thread(target=self.serve_forever, args=(0.05,), name="wpm-http", daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: HttpServer
    protocol_version = "HTTP/1.1"
    timeout = 5

    def handle(self) -> None:
        with suppress(ConnectionError):
            self.handle_one_request()

    def do_GET(self) -> None:
        path, query = self._target()
        try:
            self._reply(HTTPStatus.OK, self.server.api.get(path, query))
        except KeyError:
            self._refuse(HTTPStatus.NOT_FOUND, f"GET {path!r:.100} is not simulated")

    def do_POST(self) -> None:
        path, query = self._target()
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal():
            self._refuse(HTTPStatus.LENGTH_REQUIRED, "a POST needs a Content-Length")
            return
        if float(length) > MAX_BODY_BYTES:
            self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"a body may have at most {MAX_BODY_BYTES:,} bytes")
            return
        try:
            self.server.api.post(path, query, json.loads(self.rfile.read(int(length))), self.client_address[0])
        except KeyError:
            self._refuse(HTTPStatus.NOT_FOUND, f"POST {path!r:.100} is not simulated")
        except (ValueError, RecursionError):
            self._refuse(HTTPStatus.BAD_REQUEST, "the body is not valid JSON")
        except RefusalError as error:
            self._refuse(HTTPStatus.BAD_REQUEST, str(error))
        else:
            self._reply(HTTPStatus.OK, {})

    def log_message(self, *_: Any, **__: Any) -> None:
        """Keeps ordinary requests out of the terminal."""

    def _target(self) -> tuple[str, dict[str, str]]:
        path, _, query = self.path.partition("?")
        return path.rstrip("/"), dict(parse_qsl(query))

    def _refuse(self, status: HTTPStatus, reason: str) -> None:
        _log.warning("%s: refused an HTTP request: %s", self.server.sensor_path, reason)
        self._reply(status, {"error": {"title": reason}})

    def _reply(self, status: HTTPStatus, answer: Any) -> None:
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)
