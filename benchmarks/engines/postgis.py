"""PostGIS with GiST indexes and rows in Hilbert order, on a private Unix socket."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.engines.base import Answer, Client, Engine, envelope, without_wkb_calls
from benchmarks.model import Query, Settings, Table, Window

# PostgreSQL refuses to run as root.
USER = "nobody" if os.getuid() == 0 else None
TUNING = {
    "listen_addresses": "",
    "shared_buffers": "2GB",
    "work_mem": "256MB",
    "maintenance_work_mem": "1GB",
    "max_wal_size": "8GB",
    "random_page_cost": "1.1",
    "jit": "off",
}


class PostgisClient(Client):
    def __init__(self, connection: psycopg.Connection) -> None:
        self.connection = connection

    def query(self, query: Query) -> Answer:
        sql = without_wkb_calls(query.sql)
        return self.connection.execute(sql.encode(), binary=True).fetchall()

    def window(self, window: Window) -> Answer:
        condition = f"ST_Intersects(geometry, ST_MakeEnvelope({envelope(window)}))"
        return self.query(Query("window", f"SELECT * FROM {window.table.name} WHERE {condition}"))


class Postgis(Engine):
    def __init__(self, settings: Settings, folder: Path) -> None:
        super().__init__(settings, folder)
        assert settings.gis is not None
        cluster = folder / "cluster"
        self.sockets = tempfile.mkdtemp()
        cluster.mkdir(exist_ok=True)
        if USER:
            shutil.chown(cluster, USER)
            shutil.chown(self.sockets, USER)
        if not (cluster / "PG_VERSION").exists():
            initdb = [str(settings.gis / "initdb"), "-D", str(cluster), "-U", "race", "-E", "UTF8"]
            subprocess.run(initdb, user=USER, cwd="/", check=True, capture_output=True)
        server = [str(settings.gis / "postgres"), "-D", str(cluster), "-k", self.sockets]
        server += [f"--{name}={value}" for name, value in TUNING.items()]
        with (folder / "server.log").open("ab") as log:
            self.servers.append(subprocess.Popen(server, user=USER, cwd="/", stderr=log))
        self._connect().execute("CREATE EXTENSION IF NOT EXISTS postgis")

    def version(self) -> str:
        return str(self._connect().execute("SELECT postgis_lib_version()").fetchall()[0][0])

    def load(self, table: Table) -> None:
        source = pq.ParquetFile(table.path)
        types = {field.name: _column_type(field.type) for field in source.schema_arrow}
        columns = ", ".join(
            f'"{name}" {"geometry" if name in table.geometry else kind}'
            for name, kind in types.items()
        )
        name, key = table.name, table.geometry[0]
        with self._connect() as connection:
            connection.execute(f"CREATE TEMP TABLE source ({columns})".encode())
            with connection.cursor().copy("COPY source FROM STDIN (FORMAT binary)") as copy:
                copy.set_types(list(types.values()))
                for batch in source.iter_batches():
                    for row in zip(*batch.to_pydict().values(), strict=True):
                        copy.write_row(row)
            for statement in (
                f"DROP TABLE IF EXISTS {name}",
                f"CREATE TABLE {name} AS SELECT * FROM source ORDER BY {key}",
                f"CREATE INDEX ON {name} USING gist ({key})",
                f"VACUUM ANALYZE {name}",
                "CHECKPOINT",
            ):
                connection.execute(statement.encode())

    def connect(self, tables: Sequence[Table]) -> Client:
        return PostgisClient(self._connect())

    def peak_bytes(self) -> int:
        # Its processes share their buffers, so no one figure compares with the others'.
        return 0

    def stop(self) -> None:
        # Immediate shutdown, which ends the backends too.
        self.servers[0].send_signal(signal.SIGQUIT)
        self.servers[0].wait()
        shutil.rmtree(self.sockets)

    def _connect(self) -> psycopg.Connection:
        while self.servers[0].poll() is None:
            try:
                return psycopg.connect(
                    host=self.sockets, user="race", dbname="postgres", autocommit=True
                )
            except psycopg.OperationalError:
                time.sleep(0.05)
        raise RuntimeError(f"postgres stopped: see {self.folder / 'server.log'}")


def _column_type(kind: pa.DataType) -> str:
    if pa.types.is_integer(kind):
        return "int8"
    if pa.types.is_floating(kind):
        return "float8"
    if pa.types.is_timestamp(kind):
        return "timestamp"
    return "text" if kind in (pa.string(), pa.large_string()) else "bytea"
