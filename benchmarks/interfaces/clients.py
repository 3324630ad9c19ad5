"""The interfaces. Each has a method for every operation that it offers."""

import json
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import grpc
import pyarrow as pa
from adbc_driver_flightsql import StatementOptions, dbapi
from google.protobuf import descriptor_pool, message_factory
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from pyarrow import csv, flight

from benchmarks.interfaces.inputs import Source
from benchmarks.server import Server

KEY = "id"


def in_box(box: Sequence[object]) -> str:
    return f"ST_Intersects(geometry, ST_MakeEnvelope({', '.join(map(str, box))}))"


class Sql:
    """What every interface with SQL does by SQL."""

    def sql(self, sql: str) -> pa.Table:
        raise NotImplementedError

    def window(self, table: str, box: Sequence[float] | None) -> pa.Table:
        return self.sql(f"SELECT * FROM {table}" + (f" WHERE {in_box(box)}" if box else ""))


class CommandLine(Sql):
    def __init__(self, binary: Path, *place: str | Path) -> None:
        self.command = [binary, *place]

    def run(self, *arguments: str | Path) -> bytes:
        done = subprocess.run([*self.command, *arguments], capture_output=True)
        if done.returncode != 0:
            raise RuntimeError(done.stderr.decode())
        return done.stdout

    def _listed(self, *arguments: str) -> list[str]:
        """The first column of the table that a command draws."""
        lines = self.run(*arguments).decode().splitlines()
        return [line.split("│")[1].strip() for line in lines if line.startswith("│")][1:]

    def sql(self, sql: str) -> pa.Table:
        return csv.read_csv(pa.py_buffer(self.run("sql", "--format", "csv", sql)))

    def export(self, sql: str, path: Path) -> Path:
        self.run("sql", "--output", path, sql)
        return path

    def load(self, table: str, source: Source, mode: str) -> None:
        self.run("ingest", table, source.path, "--mode", mode, "--key", KEY)

    def load_file(self, table: str, path: Path) -> None:
        self.run("ingest", table, path, "--mode", "replace")

    def tables(self) -> list[str]:
        return self._listed("tables")

    def columns(self, table: str) -> list[str]:
        return self._listed("describe", table)

    def history(self, table: str) -> list[str]:
        return self._listed("history", table)

    def files(self, table: str) -> list[str]:
        return self.run("files", table).decode().splitlines()

    def restore(self, table: str, snapshot: int) -> None:
        self.run("restore", table, str(snapshot))

    def compact(self, table: str) -> None:
        self.run("compact", table, "--full")

    def vacuum(self, table: str) -> None:
        self.run("vacuum", table, "--keep", "0s", "--force")


class Adbc(Sql):
    def __init__(self, server: Server) -> None:
        self.server, self.connection = server, dbapi.connect(server.address, autocommit=True)
        self.statement = self.connection.cursor()

    def close(self) -> None:
        self.statement.close()
        self.connection.close()

    def sql(self, sql: str) -> pa.Table:
        return self.server.sql(sql)

    def prepared(self, sql: str, parameters: Sequence[float]) -> pa.Table:
        """A cursor prepares a statement only if it differs from its last one."""
        return self.statement.execute(sql, parameters).fetch_arrow_table()

    def insert(self, table: str, rows: pa.Table) -> None:
        self.statement.executemany(f"INSERT INTO {table} VALUES ($1, $2, $3, $4)", rows)

    def load(self, table: str, source: Source, mode: str) -> None:
        header = f"{StatementOptions.RPC_CALL_HEADER_PREFIX.value}quadlake-"
        options = {f"{header}key": KEY} | ({f"{header}mode": mode} if mode == "upsert" else {})
        with self.connection.cursor(adbc_stmt_kwargs=options) as cursor:
            batches = source.rows.to_reader(16_384)
            cursor.adbc_ingest(table, batches, "append" if mode == "upsert" else mode)

    def tables(self) -> list[str]:
        [catalog] = self.connection.adbc_get_objects(depth="tables").read_all().to_pylist()
        [schema] = catalog["catalog_db_schemas"]
        return [table["table_name"] for table in schema["db_schema_tables"]]

    def columns(self, table: str) -> list[str]:
        return list(self.connection.adbc_get_table_schema(table).names)


class Flight:
    def __init__(self, server: Server) -> None:
        self.server = server

    def window(self, table: str, box: Sequence[float] | None) -> pa.Table:
        ticket = json.dumps({"table": table} | ({"bbox": box} if box else {}))
        return self.server.flight.do_get(flight.Ticket(ticket)).read_all()

    def load(self, table: str, source: Source, mode: str) -> None:
        self.server.put(table, source.rows, ("mode", mode), ("key", KEY))

    def tables(self) -> list[str]:
        return [info.descriptor.path[0].decode() for info in self.server.flight.list_flights()]

    def columns(self, table: str) -> list[str]:
        path = flight.FlightDescriptor.for_path(table)
        return list(self.server.flight.get_schema(path).schema.names)


class Grpc:
    """Quadlake's own contracts, as the server's reflection gives them."""

    def __init__(self, server: Server) -> None:
        self.channel = grpc.insecure_channel(server.address.removeprefix("grpc://"))
        self.pool = descriptor_pool.DescriptorPool(ProtoReflectionDescriptorDatabase(self.channel))

    def _method(self, service: str, name: str) -> tuple[Any, Any]:
        """The call, and the class of its requests."""
        method = self.pool.FindServiceByName(f"quadlake.v1.{service}").methods_by_name[name]
        request = message_factory.GetMessageClass(method.input_type)
        response = message_factory.GetMessageClass(method.output_type)
        stub = self.channel.stream_stream if method.client_streaming else self.channel.unary_unary
        path = f"/quadlake.v1.{service}/{name}"
        return stub(path, request.SerializeToString, response.FromString), request

    def _call(self, service: str, method: str, **fields: object) -> Any:
        call, request = self._method(service, method)
        return call(request(**fields))

    def _load(self, steps: Iterator[dict[str, object]]) -> None:
        call, request = self._method("Ingest", "Load")
        list(call(request(**step) for step in steps))

    def load(self, table: str, source: Source, mode: str) -> None:
        def steps() -> Iterator[dict[str, object]]:
            options = {"table": table, "mode": f"COMMIT_MODE_{mode.upper()}", "key": KEY}
            yield {"start": {"options": options}}
            yield {"ipc": source.rows.schema.serialize().to_pybytes()}
            for batch in source.rows.to_batches(16_384):
                yield {"ipc": batch.serialize().to_pybytes()}
            yield {"end": {}}

        self._load(steps())

    def load_file(self, table: str, path: Path) -> None:
        options: dict[str, object] = {"table": table, "mode": "COMMIT_MODE_REPLACE"}
        options |= {"osm": {}} if path.suffix == ".osm" else {}
        self._load(iter([{"start": {"options": options, "sources": [str(path)]}}]))

    def tables(self) -> list[str]:
        return [table.name for table in self._call("Catalog", "ListTables").tables]

    def columns(self, table: str) -> list[str]:
        schema = self._call("Catalog", "GetTable", name=table).schema.arrow_ipc
        return list(pa.ipc.read_schema(pa.py_buffer(schema)).names)

    def history(self, table: str) -> list[str]:
        states = self._call("Catalog", "GetHistory", name=table).states
        return [str(state.snapshot) for state in states]

    def files(self, table: str) -> list[str]:
        return list(self._call("Ingest", "ListFiles", table=table).locations)

    def restore(self, table: str, snapshot: int) -> None:
        self._call("Ingest", "Alter", table=table, restore=snapshot)

    def compact(self, table: str) -> None:
        self._call("Ingest", "Compact", table=table, full=True)

    def vacuum(self, table: str) -> None:
        self._call("Ingest", "Vacuum", table=table, keep_ms=0, force=True)
