"""A proxy before the test's S3 server, which counts round trips and injects faults."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

# Requests that a client sends side by side arrive within this time of each other, even under load.
QUIET_SECONDS = 0.4


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    range: str | None
    session_token: str | None


class FaultProxy(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, upstream_port: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream_port, self.port = upstream_port, self.server_address[1]
        self.requests: list[Request] = []
        # Sees each request first. It may wait, and may return a status or a body to answer with.
        self.fault: Callable[[Request], int | bytes | None] = lambda _: None

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    @contextmanager
    def faulty(self, fault: Callable[[Request], int | bytes | None]) -> Iterator[None]:
        self.fault = fault
        try:
            yield
        finally:
            self.fault = lambda _: None

    @contextmanager
    def stalled(self) -> Iterator[threading.Event]:
        """Holds all requests until the block ends. The event says that one has come."""
        arrived, released = threading.Event(), threading.Event()

        def hold(_: Request) -> None:
            arrived.set()
            released.wait()

        try:
            with self.faulty(hold):
                yield arrived
        finally:
            released.set()

    @contextmanager
    def round_trips(self) -> Iterator[list[list[Request]]]:
        """Holds requests until no more come, and then answers all of them: one round trip.

        So a request is in a later trip only if the client waited for an answer before sending it.
        """
        trips: list[list[Request]] = []
        lock, release_at = threading.Lock(), 0.0

        def hold(request: Request) -> None:
            nonlocal release_at
            with lock:
                if time.monotonic() >= release_at:
                    trips.append([])
                trips[-1].append(request)
                release_at, own_trip = time.monotonic() + QUIET_SECONDS, len(trips)
            while len(trips) == own_trip and time.monotonic() < release_at:
                time.sleep(0.01)

        with self.faulty(hold):
            yield trips


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: FaultProxy

    def handle(self) -> None:
        # Either side going away is a fault that tests ask for. The other side sees a hang-up.
        with suppress(OSError):
            super().handle()

    def relay(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        token = self.headers["X-Amz-Security-Token"]
        request = Request(self.command, self.path, self.headers["Range"], token)
        self.server.requests.append(request)
        if fault := self.server.fault(request):
            # As S3 does when a signature is wrong, it quotes the request.
            refusal = f"<Error><Message>injected into {request}</Message></Error>".encode()
            status, content = (200, fault) if isinstance(fault, bytes) else (fault, refusal)
            headers = [("Content-Length", str(len(content)))]
        else:
            with closing(HTTPConnection("127.0.0.1", self.server.upstream_port)) as upstream:
                upstream.request(self.command, self.path, body, dict(self.headers))
                response = upstream.getresponse()
                status, content = response.status, response.read()
            headers = [h for h in response.getheaders() if h[0].lower() != "transfer-encoding"]
            if response.getheader("Content-Length") is None:
                headers.append(("Content-Length", str(len(content))))
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay
