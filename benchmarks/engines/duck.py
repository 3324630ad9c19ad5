"""DuckDB on Hilbert-sorted GeoParquet, and in its own format with R-trees."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import duckdb
from duckdb_extensions import import_extension

from benchmarks.engines.base import Answer, Client, Engine, envelope, literal, without_wkb_calls
from benchmarks.model import Query, Settings, Table, Window


class DuckClient(Client):
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection

    def query(self, query: Query) -> Answer:
        if "ST_KNN" in query.sql:
            raise NotImplementedError("no KNN join")
        sql = without_wkb_calls(query.sql)
        sql = re.sub(r"ST_Collect_Agg\(([\w.]+)\)", r"ST_Collect(list(\1))", sql)
        return self.connection.execute(sql).to_arrow_table()

    def window(self, window: Window) -> Answer:
        sql = f"SELECT * FROM {window.table.name} WHERE {_intersects(window)}"
        return self.connection.execute(sql).to_arrow_table()


class CoveringClient(DuckClient):
    def window(self, window: Window) -> Answer:
        x0, y0, x1, y1 = window.box
        sql = (
            f"SELECT * EXCLUDE (bbox) FROM {window.table.name} "
            f"WHERE bbox.xmin <= {x1} AND bbox.xmax >= {x0} "
            f"AND bbox.ymin <= {y1} AND bbox.ymax >= {y0} AND {_intersects(window)}"
        )
        return self.connection.execute(sql).to_arrow_table()


class DuckParquet(Engine):
    def __init__(self, settings: Settings, folder: Path) -> None:
        super().__init__(settings, folder)
        self.database = _open(":memory:")
        self.database.execute("SET GLOBAL parquet_metadata_cache = true")

    def version(self) -> str:
        return duckdb.__version__

    def load(self, table: Table) -> None:
        covering = ""
        if table.geometry:
            sides = ("xmin", "ymin", "xmax", "ymax")
            fields = ", ".join(f"{side} := ST_{side}({table.geometry[0]})" for side in sides)
            covering = f", struct_pack({fields}) AS bbox"
        self.database.execute(
            f"COPY ({_sorted(table, covering)}) TO {literal(self.file(table))} (COMPRESSION zstd, "
            f"ROW_GROUP_SIZE {table.peer_row_group_rows}, GEOPARQUET_VERSION 'BOTH')"
        )

    def connect(self, tables: Sequence[Table]) -> Client:
        for table in tables:
            self.database.execute(
                f"CREATE VIEW IF NOT EXISTS {table.name} AS FROM {literal(self.file(table))}"
            )
        return CoveringClient(self.database.cursor())


class DuckNative(Engine):
    @cached_property
    def database(self) -> duckdb.DuckDBPyConnection:
        return _open(str(self.folder / "tables.duckdb"))

    def version(self) -> str:
        return duckdb.__version__

    def load(self, table: Table) -> None:
        self.database.execute(f"CREATE OR REPLACE TABLE {table.name} AS {_sorted(table, '')}")
        for column in table.geometry[:1]:
            self.database.execute(
                f"CREATE INDEX {table.name}_rtree ON {table.name} USING RTREE ({column})"
            )
        self.database.execute("CHECKPOINT")

    def connect(self, tables: Sequence[Table]) -> Client:
        return DuckClient(self.database.cursor())


def _open(path: str) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(path, config={"storage_compatibility_version": "latest"})
    import_extension("spatial", con=connection)
    connection.execute("LOAD spatial; SET enable_progress_bar = false")
    return connection


def _intersects(window: Window) -> str:
    return f"ST_Intersects(geometry, ST_MakeEnvelope({envelope(window)}))"


def _sorted(table: Table, more_columns: str) -> str:
    source = f"read_parquet({literal(table.path)})"
    if not table.geometry:
        return f"FROM {source}"
    if table.epsg is None:
        parsed = ", ".join(f"ST_GeomFromWKB({name}) AS {name}" for name in table.geometry)
        source = f"(SELECT * REPLACE ({parsed}) FROM {source})"
    extent = f"ST_Extent(ST_MakeEnvelope{table.bounds})"
    order = f"ST_Hilbert({table.geometry[0]}, {extent})"
    return f"SELECT *{more_columns} FROM {source} ORDER BY {order}"
