"""Measures how the work of large joins divides among workers, each pinned to a core. Linux only."""

import argparse
import ctypes
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

from benchmarks.answers import difference, plain_rows
from benchmarks.data import Data, made
from benchmarks.engines.quadlake import SqlClient
from benchmarks.model import Query, Rows, Table
from benchmarks.server import started
from benchmarks.suites import spatialbench

SKEWED_ROWS = 3_000_000
MANY_WORKERS = 16
# The busier of two workers against one alone, and the busiest of many against their mean.
MOST_OF_ONE = 0.6
MOST_OF_MEAN = 1.5

LARGE = Query(
    "large",
    "SELECT COUNT(*), SUM(t.t_tripkey + a.t_tripkey) FROM trip t "
    "JOIN arrival a ON ST_DWithin(t.t_pickuploc, a.t_dropoffloc, 0.002)",
)
SKEWED = Query(
    "skewed",
    "SELECT COUNT(*), SUM(a.id + b.id) FROM skewed_1 a "
    "JOIN skewed_2 b ON ST_DWithin(a.geometry, b.geometry, 0.001)",
)


@dataclass(frozen=True)
class Run:
    """One query on one cluster. Times are seconds, the medians of warm runs."""

    rows: Rows
    wall: float
    cpu: list[float]
    node_cpu: float
    scanned_rows: list[int]
    shuffled_bytes: int
    returned_bytes: int


@dataclass(frozen=True)
class Lake:
    binary: Path
    warehouse: Path
    memory_limit: str

    def command(self, *arguments: str) -> list[str]:
        common = ["--warehouse", str(self.warehouse), "--memory-limit", self.memory_limit]
        return [str(self.binary), *arguments, *common]

    def load(self, table: Table, row_group_size: int | None) -> None:
        flags = [flag for column in table.geometry for flag in ("--geometry", column)]
        flags += ["--row-group-size", str(row_group_size)] if row_group_size else []
        command = self.command("ingest", table.name, str(table.path), "--mode", "replace", *flags)
        subprocess.run(command, check=True, stdout=sys.stderr)

    def serve(
        self, *arguments: str, core: int | None = None
    ) -> AbstractContextManager[tuple[str, int]]:
        pin = [] if core is None else ["taskset", "--cpu-list", str(core)]
        return started(pin + self.command("serve", *arguments))

    @contextmanager
    def cluster(self, workers: int) -> Iterator["Cluster"]:
        cores = sorted(os.sched_getaffinity(0))
        with ExitStack() as stack:
            members = [
                stack.enter_context(self.serve("worker", core=cores[number % len(cores)]))
                for number in range(workers)
            ]
            urls = ",".join(url for url, _ in members)
            address, node = stack.enter_context(self.serve("--workers", urls, "--no-compaction"))
            yield Cluster(SqlClient(address), [node, *(pid for _, pid in members)])

    def measure(self, sizes: Sequence[int], query: Query, repeats: int) -> list[Run]:
        """The clusters take turns, so that a slow spell of the machine falls on all of them."""
        with ExitStack() as stack:
            clusters = [stack.enter_context(self.cluster(workers)) for workers in sizes]
            # A page is cached on its second use.
            rounds = [[each.time(query) for each in clusters] for _ in range(2 + repeats)]
            times = [np.median(own, axis=0) for own in zip(*rounds[2:], strict=True)]
            return [each.run(query, own) for each, own in zip(clusters, times, strict=True)]


@dataclass(frozen=True)
class Cluster:
    client: SqlClient
    # The query node, and then the workers.
    processes: list[int]

    def time(self, query: Query) -> np.ndarray:
        """The wall time, and then the CPU time of each process."""
        before, began = _cpu(self.processes), time.perf_counter()
        self.client.query(query)
        return np.array([time.perf_counter() - began, *(_cpu(self.processes) - before)])

    def run(self, query: Query, times: np.ndarray) -> Run:
        wall, node_cpu, *cpu = times
        rows = plain_rows(self.client.query(query))
        explained = plain_rows(self.client.query(Query("", f"EXPLAIN ANALYZE {query.sql}")))
        figures = partial(_figures, str(explained[0][1]), len(cpu))
        shuffled, returned = sum(figures("shuffled_bytes")), sum(figures("returned_bytes"))
        return Run(rows, wall, cpu, node_cpu, figures("scanned_rows"), shuffled, returned)


def _cpu(processes: Sequence[int]) -> np.ndarray:
    """From each process's CPU clock, since /proc counts only hundredths of a second."""
    clock, seconds = ctypes.c_int(), []
    for pid in processes:
        if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
            raise OSError(error, os.strerror(error))
        seconds.append(time.clock_gettime(clock.value))
    return np.array(seconds)


def _figures(plan: str, workers: int, name: str) -> list[int]:
    found = re.findall(rf"^  Worker .* {name}=(\d+)", plan, re.MULTILINE)
    if len(found) != workers:
        raise SystemExit(f"the query did not run on {workers} workers:\n{plan}")
    return [int(figure) for figure in found]


def _write_skewed(seed: int, path: Path) -> None:
    """Six points in ten in one corner, three in the opposite one, and the rest anywhere."""
    rng = np.random.default_rng(seed)
    place = rng.choice(3, SKEWED_ROWS, p=[0.6, 0.3, 0.1])[:, None]
    near = rng.normal(0, 0.5, (SKEWED_ROWS, 2))
    anywhere = rng.uniform(-80, 80, (SKEWED_ROWS, 2))
    xy = np.select([place == 0, place == 1], [near - 78, near + 78], anywhere)
    geometry = pa.array(shapely.to_wkb(shapely.points(xy)), pa.binary())
    pq.write_table(pa.table({"id": np.arange(SKEWED_ROWS), "geometry": geometry}), path)


def tables(data: Data) -> list[Table]:
    zone, trip, *_ = data.spatialbench()
    found = [zone, trip, Table("arrival", trip.path, trip.geometry[::-1])]
    for seed in (1, 2):
        path = made(data.folder / f"skewed-{seed}.parquet", partial(_write_skewed, seed))
        found.append(Table(f"skewed_{seed}", path, ("geometry",)))
    return found


def row(query: Query, run: Run, alone: Run) -> tuple[str, bool]:
    """A line of the table, and whether the run gave the same answer and met its target."""
    workers, busiest = len(run.cpu), max(run.cpu)
    of_one, of_mean = busiest / alone.cpu[0], busiest / statistics.mean(run.cpu)
    cells = [
        query.name,
        workers,
        f"{run.wall:.2f}",
        f"{busiest:.3f}",
        f"{of_one:.2f}",
        f"{of_mean:.2f}",
        f"{sum(run.cpu) / alone.cpu[0]:.2f}",
        f"{sum(run.scanned_rows) / alone.scanned_rows[0]:.2f}",
        f"{run.node_cpu:.3f}",
        f"{run.shuffled_bytes:,}",
        f"{run.returned_bytes:,}",
    ]
    misses = {
        f"another answer: {difference(run.rows, alone.rows)}": difference(run.rows, alone.rows),
        f"over {MOST_OF_ONE} of one": workers == 2 and of_one > MOST_OF_ONE,
        f"over {MOST_OF_MEAN} of the mean": workers > 2 and of_mean > MOST_OF_MEAN,
        "rows were shuffled": query in (LARGE, SKEWED) and run.shuffled_bytes > 0,
    }
    missed = "; ".join(miss for miss, happened in misses.items() if happened)
    return f"| {' | '.join(map(str, cells))} | {missed} |", not missed


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.scaling", description=__doc__)
    add = parser.add_argument
    add("--quadlake", type=Path, default="target/release/quadlake", help="the binary")
    add("--data", type=Path, default="target/benchmarks", help="keeps the generated files")
    add("--zone", type=Path, required=True, help="SpatialBench's zone table, as Parquet")
    add("--spatialbench", type=Path, required=True, help="a folder with queries.sql")
    add("--warehouse", type=Path, help="loaded unless it exists (default: in the data folder)")
    add("--cases", nargs="+", default=["q10", "q11", LARGE.name, SKEWED.name])
    add("--workers", type=int, nargs="+", default=[2, MANY_WORKERS], help="each against one")
    add("--repeats", type=int, default=5, help="timed runs, after two that fill the caches")
    add("--row-group-size", type=int, help="rows, instead of Quadlake's default")
    add("--memory-limit", default="4GB", help="of each process")
    return parser.parse_args()


def main() -> int:
    given = parse_arguments()
    data = Data(given.data, given.zone, 1, None, 0)
    lake = Lake(given.quadlake, given.warehouse or given.data / "scaling", given.memory_limit)
    requests = [case.requests[0] for case in spatialbench.cases(data, given.spatialbench, 0)]
    queries = {
        query.name: query for query in (*requests, LARGE, SKEWED) if isinstance(query, Query)
    }
    chosen = [queries[name] for name in given.cases]
    if not lake.warehouse.exists():
        for table in tables(data):
            if any(re.search(rf"\b{table.name}\b", query.sql) for query in chosen):
                lake.load(table, given.row_group_size)

    heads = ["query", "workers", "wall s", "busiest CPU s", "busiest / one", "busiest / mean"]
    heads += ["all CPU / one", "rows read / one", "query node CPU s"]
    heads += ["shuffled bytes", "returned bytes", "missed"]
    print(f"| {' | '.join(heads)} |\n{'| --- ' * len(heads)}|")
    all_met = True
    for query in chosen:
        runs = lake.measure([1, *given.workers], query, given.repeats)
        for run in runs:
            line, met = row(query, run, runs[0])
            print(line, flush=True)
            all_met &= met
    return not all_met


if __name__ == "__main__":
    sys.exit(main())
