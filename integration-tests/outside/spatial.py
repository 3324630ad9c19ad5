"""What the tests of spatial functions share: loading shapes, and asking SQL about them."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from adbc_driver_flightsql import dbapi
from pyarrow import flight
from sample import put


class Database:
    """A running server."""

    def __init__(self, address: str, cursor: dbapi.Cursor) -> None:
        self.address, self.cursor = address, cursor

    def load(self, name: str, crs: str | None = None, **columns: Sequence[bytes | None]) -> None:
        """Makes a table of `id`, from 0, and of columns of WKB."""
        metadata = {
            "ARROW:extension:name": "geoarrow.wkb",
            "ARROW:extension:metadata": json.dumps({"crs": crs} if crs else {}),
        }
        fields = [pa.field(column, pa.binary(), metadata=metadata) for column in columns]
        values = [list(column) for column in columns.values()]
        schema = pa.schema([pa.field("id", pa.int64()), *fields])
        with flight.connect(self.address) as client:
            put(client, name, pa.table([list(range(len(values[0]))), *values], schema=schema))

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        self.cursor.execute(sql)
        columns = self.cursor.fetch_arrow_table().columns
        # Where GeoArrow's types are registered, geometry arrives as one of them.
        plain = [c.cast(getattr(c.type, "storage_type", c.type)).to_pylist() for c in columns]
        return list(zip(*plain, strict=True))

    def plan(self, sql: str) -> str:
        return "\n".join(row[1] for row in self.rows(f"EXPLAIN {sql}"))


@contextmanager
def connect(address: str) -> Iterator[Database]:
    with dbapi.connect(address, autocommit=True) as connection, connection.cursor() as cursor:
        yield Database(address, cursor)
