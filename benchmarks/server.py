"""A server on a warehouse of its own, and the ways in which the benchmarks use it."""

import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import flight

from benchmarks.engines.quadlake import SqlClient
from benchmarks.model import Query


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def median_seconds(work: Callable[[int], object], runs: int = 3) -> float:
    return statistics.median(seconds(lambda run=run: work(run)) for run in range(runs))  # type: ignore[misc]


class Server:
    def __init__(self, binary: Path, warehouse: Path, address: str) -> None:
        self.binary, self.warehouse, self.address = binary, warehouse, address
        self.flight = flight.connect(address)
        self.client = SqlClient(address)

    def run(self, *args: str | Path) -> str:
        """Runs a command in a process of its own, on the server's warehouse."""
        return subprocess.check_output(
            [self.binary, "--warehouse", self.warehouse, *args], text=True
        )

    def sql(self, sql: str) -> pa.Table:
        return self.client.query(Query("", sql))

    def put(self, table: str, rows: pa.Table, *options: tuple[str, str]) -> dict[str, Any]:
        headers = [(f"quadlake-{name}".encode(), value.encode()) for name, value in options]
        path = flight.FlightDescriptor.for_path(table)
        writer, reader = self.flight.do_put(
            path, rows.schema, flight.FlightCallOptions(headers=headers)
        )
        with writer:
            writer.write_table(rows, max_chunksize=16_384)
            writer.done_writing()
            answer = reader.read()
        return dict(json.loads(answer.to_pybytes()))

    def milliseconds(self, tables: Sequence[str], queries: Sequence[str]) -> list[float]:
        """The median time of queries with `{}` for each table, in turns. The tables must agree."""
        times: dict[str, list[float]] = {table: [] for table in tables}
        for query in queries:
            rows = set()
            for table in tables:
                began = time.perf_counter()
                rows.add(len(self.sql(query.format(table))))
                times[table].append(time.perf_counter() - began)
            assert len(rows) == 1, query
        return [1000 * statistics.median(times[table]) for table in tables]

    def wait_for_compaction(self, table: str) -> float:
        """Waits until the table's files have not changed for 5 s, and gives the time until then."""
        began = changed = time.perf_counter()
        files = self.run("files", table)
        while time.perf_counter() - changed < 5:
            time.sleep(0.25)
            if files != (files := self.run("files", table)):
                changed = time.perf_counter()
        return changed - began

    def bytes_written(self, table: str) -> int:
        return sum(path.stat().st_size for path in (self.warehouse / table).glob("*.parquet"))


@contextmanager
def started(
    command: Sequence[str | Path], environment: dict[str, str] | None = None
) -> Iterator[tuple[str, int]]:
    """Runs a `serve` command on a free port, and gives its address and its process id."""
    command = [*command, "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout is not None
            yield process.stdout.readline().split()[-1], process.pid
        finally:
            process.kill()


@contextmanager
def serving(binary: Path, folder: Path | None, *flags: str) -> Iterator[Server]:
    with (
        tempfile.TemporaryDirectory(dir=folder) as warehouse,
        started([binary, "serve", "--warehouse", warehouse, *flags]) as (address, _),
    ):
        yield Server(binary, Path(warehouse), address)
