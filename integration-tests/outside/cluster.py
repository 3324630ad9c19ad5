"""Quadlake's services as separate processes, and clients for them."""

import json
import os
import re
import ssl
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from typing import Any

import pyarrow as pa
from adbc_driver_flightsql import DatabaseOptions, dbapi
from programs import BARE_ENVIRONMENT, PATIENCE_SECONDS, Program, free_port
from pyarrow import flight

DEPLOY = Path(__file__).parents[2] / "deploy"


def make_certificates(folder: Path) -> Path:
    names = ["DNS:localhost", *(f"IP:127.0.0.{n}" for n in range(1, 5))]
    script = DEPLOY / "make-certificates.sh"
    subprocess.run([script, folder, *names], check=True, capture_output=True)
    return folder


def bearer(token: str) -> flight.FlightCallOptions:
    return flight.FlightCallOptions(headers=[(b"authorization", f"Bearer {token}".encode())])


def window(table: str, *bbox: float) -> flight.Ticket:
    return flight.Ticket(json.dumps({"table": table, "bbox": bbox or None}))


class Service(Program):
    """`quadlake serve`, which keeps its address when it restarts."""

    def __init__(
        self, args: list[str], log: Path, environment: dict[str, str], authority: Path | None
    ) -> None:
        super().__init__([os.environ["QUADLAKE_BIN"], *args], log, environment)
        self.address, self.authority = environment["QUADLAKE_LISTEN"], authority
        self.url = f"grpc{'+tls' if authority else ''}://{self.address}"

    def is_ready(self) -> bool:
        return self.get("/healthz")[0] == 200

    def get(self, path: str, token: str | None = None) -> tuple[int, str]:
        """Plain HTTP on the service's port, with no client certificate."""
        connection = HTTPConnection(self.address, timeout=PATIENCE_SECONDS)
        if self.authority:
            trust = ssl.create_default_context(cafile=self.authority)
            connection = HTTPSConnection(self.address, timeout=PATIENCE_SECONDS, context=trust)
        with closing(connection):
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            connection.request("GET", path, headers=headers)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def metric(self, name: str, token: str | None = None) -> float:
        """The sum of the series whose name and labels start with `name`."""
        _, page = self.get("/metrics", token)
        return sum(map(float, re.findall(rf"^{re.escape(name)}\S* (\S+)$", page, re.MULTILINE)))

    def flight(self) -> flight.FlightClient:
        roots = self.authority.read_bytes() if self.authority else None
        return flight.connect(self.url, tls_root_certs=roots)

    @contextmanager
    def cursor(self, token: str | None = None) -> Iterator[dbapi.Cursor]:
        options = {}
        if token:
            options[DatabaseOptions.AUTHORIZATION_HEADER.value] = f"Bearer {token}"
        if self.authority:
            options[DatabaseOptions.TLS_ROOT_CERTS.value] = self.authority.read_text()
        with (
            dbapi.connect(self.url, options, autocommit=True) as connection,
            connection.cursor() as cursor,
        ):
            yield cursor

    def sql(self, text: str, token: str | None = None) -> list[tuple[Any, ...]]:
        with self.cursor(token) as cursor:
            cursor.execute(text)
            return list(cursor.fetchall())

    def put(self, name: str, table: pa.Table, token: str | None = None) -> None:
        path, options = flight.FlightDescriptor.for_path(name), bearer(token) if token else None
        with self.flight() as client:
            writer, reader = client.do_put(path, table.schema, options)
            with writer:
                writer.write_table(table, max_chunksize=10_000)
                writer.done_writing()
                reader.read()


class Cluster(ExitStack):
    """Services and commands that share a folder and `environment`."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.environment: dict[str, str] = {}

    def serve(self, role: str, *flags: str | Path, **variables: str) -> Service:
        port = free_port()
        environment = self.environment | variables | {"QUADLAKE_LISTEN": f"127.0.0.1:{port}"}
        authority = (
            Path(environment["QUADLAKE_TLS_CA"]) if "QUADLAKE_TLS_CERT" in environment else None
        )
        log = self.folder / f"{role}-{port}.log"
        service = Service(["serve", role, *map(str, flags)], log, environment, authority)
        return self.enter_context(service)

    def run(self, *args: str | Path, **variables: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [os.environ["QUADLAKE_BIN"], *args],
            env=BARE_ENVIRONMENT | self.environment | variables,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
            check=False,
        )

    def logs(self) -> str:
        return "".join(log.read_text() for log in self.folder.glob("*.log"))
