"""What the tests of changing tables share: rows to write, and ways to write and read them."""

import json
import os
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import shapely
from adbc_driver_flightsql import dbapi
from pyarrow import flight


def place(key: int) -> tuple[int, int]:
    """Scattered over 100 by 100, so that neighbouring keys lie in different row groups."""
    return key * 37 % 101, key * 59 % 103


def points(ids: Iterable[int], crs: str | None = "EPSG:3857", **columns: Any) -> pa.Table:
    """A row for each id, at its `place`. A column that is no array has its value in every row."""
    ids = list(ids)
    marks = {
        "ARROW:extension:name": "geoarrow.wkb",
        "ARROW:extension:metadata": json.dumps({"crs": crs} if crs else {}),
    }
    arrays = {
        k: v if isinstance(v, pa.Array) else pa.repeat(v, len(ids)) for k, v in columns.items()
    }
    wkb = shapely.to_wkb(shapely.points(np.reshape([place(i) for i in ids], (-1, 2))))
    table = pa.table({"id": pa.array(ids, pa.int64()), **arrays})
    return table.append_column(
        pa.field("g", pa.binary(), metadata=marks), pa.array(wkb, pa.binary())
    )


class Session:
    """The clients of one server."""

    def __init__(self, address: str) -> None:
        self.address = address
        self.flight = flight.connect(address)
        self.adbc = dbapi.connect(address, autocommit=True)

    def put(self, table: str, rows: pa.Table, **options: str) -> dict[str, Any]:
        headers = [
            (f"quadlake-{k.replace('_', '-')}".encode(), v.encode()) for k, v in options.items()
        ]
        path, call = (
            flight.FlightDescriptor.for_path(table),
            flight.FlightCallOptions(headers=headers),
        )
        writer, reader = self.flight.do_put(path, rows.schema, call)
        with writer:
            writer.write_table(rows)
            writer.done_writing()
            answer = reader.read()
        return dict(json.loads(answer.to_pybytes()))

    def arrow(self, sql: str, parameters: Sequence[Any] | None = None) -> pa.Table:
        with self.adbc.cursor() as cursor:
            cursor.execute(sql, parameters)
            return cursor.fetch_arrow_table()

    def rows(self, sql: str, parameters: Sequence[Any] | None = None) -> list[tuple[Any, ...]]:
        return [tuple(row.values()) for row in self.arrow(sql, parameters).to_pylist()]

    def one(self, sql: str) -> Any:
        ((value,),) = self.rows(sql)
        return value

    def command(self, *args: str | Path) -> subprocess.CompletedProcess[str]:
        command = [os.environ["QUADLAKE_BIN"], "--server", self.address, *args]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def run(self, *args: str | Path) -> str:
        done = self.command(*args)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def files(self, table: str) -> list[Path]:
        return [Path(line) for line in self.run("files", table).splitlines()]

    def history(self, table: str) -> list[tuple[int, str]]:
        """Each kept snapshot with its kind of change, oldest first."""
        lines = (
            line.replace("│", " ").replace("|", " ").split()
            for line in self.run("history", table).splitlines()
        )
        return [(int(words[0]), words[3]) for words in lines if words and words[0].isdigit()]

    def close(self) -> None:
        self.adbc.close()
        self.flight.close()


@contextmanager
def connected(address: str) -> Iterator[Session]:
    session = Session(address)
    try:
        yield session
    finally:
        session.close()
