"""Quadlake's server, asked through ADBC or with a Flight ticket."""

import json
import socket
import subprocess
import time
from collections.abc import Sequence

import adbc_driver_flightsql
import pyarrow as pa
from adbc_driver_manager import AdbcConnection, AdbcStatement
from pyarrow import flight

from benchmarks.engines.base import Answer, Client, Engine, envelope
from benchmarks.model import Query, Table, Window


class SqlClient(Client):
    def __init__(self, address: str) -> None:
        self.database = adbc_driver_flightsql.connect(address)
        self.connection = AdbcConnection(self.database)

    def query(self, query: Query) -> Answer:
        with AdbcStatement(self.connection) as statement:
            statement.set_sql_query(query.sql)
            stream, _ = statement.execute_query()
            return pa.RecordBatchReader.from_stream(stream).read_all()

    def window(self, window: Window) -> Answer:
        table = window.table
        condition = f"ST_Intersects({table.geometry[0]}, ST_MakeEnvelope({envelope(window)}))"
        return self.query(Query("window", f"SELECT * FROM {table.name} WHERE {condition}"))


class TicketClient(SqlClient):
    def __init__(self, address: str) -> None:
        super().__init__(address)
        self.flight = flight.connect(address)

    def window(self, window: Window) -> Answer:
        ticket = json.dumps({"table": window.table.name, "bbox": window.box})
        return self.flight.do_get(flight.Ticket(ticket)).read_all()


class Quadlake(Engine):
    def version(self) -> str:
        return subprocess.check_output([self.settings.quadlake, "--version"], text=True).split()[-1]

    def load(self, table: Table) -> None:
        flags = ["--mode", "replace", *self._common_flags()]
        if table.epsg is None:
            flags += [flag for column in table.geometry for flag in ("--geometry", column)]
        if self.settings.row_group_size:
            flags += ["--row-group-size", str(self.settings.row_group_size)]
        self.run(self.settings.quadlake, "ingest", table.name, table.path, *flags)

    def start(self) -> None:
        workers = [self._serve("worker") for _ in range(self.settings.workers)]
        self.address = self._serve("all", *(["--workers", ",".join(workers)] if workers else []))

    def connect(self, tables: Sequence[Table]) -> Client:
        return SqlClient(self.address)

    def _common_flags(self) -> list[str]:
        limit = self.settings.memory_limit
        return ["--warehouse", str(self.folder / "warehouse")] + (
            ["--memory-limit", limit] if limit else []
        )

    def _serve(self, role: str, *flags: str) -> str:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        listen = f"127.0.0.1:{port}"
        command = [str(self.settings.quadlake), "serve", role, "--listen", listen, *flags]
        log = self.folder / "server.log"
        with log.open("ab") as stream:
            server = subprocess.Popen(command + self._common_flags(), stdout=stream, stderr=stream)
        self.servers.append(server)
        while server.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    return f"grpc://{listen}"
            time.sleep(0.01)
        raise RuntimeError(f"quadlake serve {role} stopped: see {log}")


class QuadlakeTicket(Quadlake):
    def connect(self, tables: Sequence[Table]) -> Client:
        return TicketClient(self.address)
