"""SedonaDB on GeoParquet that it sorted itself."""

import re
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import pyarrow.parquet as pq
import sedonadb

from benchmarks.engines.base import Answer, Client, Engine, without_wkb_calls
from benchmarks.model import Query, Table, Window


class SedonaClient(Client):
    def __init__(self, context: Any) -> None:
        self.context = context

    def query(self, query: Query) -> Answer:
        # Its files always have a CRS, which a constant must repeat.
        sql = re.sub(r"ST_GeomFromText\('[^']*'\)", r"ST_SetSRID(\g<0>, 4326)", query.sql)
        return self.context.sql(without_wkb_calls(sql)).to_arrow_table()

    def window(self, window: Window) -> Answer:
        table, (x0, y0, x1, y1) = window
        ring = f"{x0} {y0}, {x1} {y0}, {x1} {y1}, {x0} {y1}, {x0} {y0}"
        box = f"ST_SetSRID(ST_GeomFromText('POLYGON(({ring}))'), {table.epsg})"
        sql = f"SELECT * EXCLUDE (bbox) FROM {table.name} WHERE ST_Intersects(geometry, {box})"
        return self.context.sql(sql).to_arrow_table()


class Sedona(Engine):
    def version(self) -> str:
        return version("sedonadb")

    def load(self, table: Table) -> None:
        context = sedonadb.connect()
        frame = context.read_parquet(table.path)
        if table.epsg is None:
            frame.to_view("source")
            columns = ", ".join(
                f"ST_SetSRID(ST_GeomFromWKB({name}), 4326) AS {name}"
                if name in table.geometry
                else f'"{name}"'
                for name in pq.read_schema(table.path).names
            )
            frame = context.sql(f"SELECT {columns} FROM source")
        frame.to_parquet(
            self.file(table),
            sort_by=table.geometry[:1],
            geoparquet_version="1.1",
            max_row_group_size=table.peer_row_group_rows,
        )

    def connect(self, tables: Sequence[Table]) -> Client:
        context = sedonadb.connect()
        for table in tables:
            context.read_parquet(self.file(table)).to_view(table.name)
        return SedonaClient(context)
