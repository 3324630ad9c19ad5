"""Runs mixed clients against a cluster for minutes, checks each answer and watches its memory.

python -m benchmarks.soak --quadlake target/release/quadlake
"""

import argparse
import json
import os
import random
import secrets
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import pyarrow as pa
import shapely
from adbc_driver_flightsql import DatabaseOptions, dbapi
from pyarrow import flight

from benchmarks.server import started

# A point at each whole (x, y), and squares that each hold CELL x CELL of them.
SIDE, CELL = 1000, 10
APPENDED_ROWS = 100
TOKEN = secrets.token_hex(24)
CALL = flight.FlightCallOptions(headers=[(b"authorization", f"Bearer {TOKEN}".encode())])

# Memory is flat if the last fifth of the run is within this much of the middle fifth.
GROWTH, SLACK_MB = 1.1, 16


def with_geometry(shapes: Any) -> pa.Table:
    field = pa.field("geometry", pa.binary(), metadata={"ARROW:extension:name": "geoarrow.wkb"})
    schema = pa.schema([pa.field("id", pa.int64()), field])
    return pa.table([np.arange(len(shapes)), shapely.to_wkb(shapes)], schema=schema)


class Client:
    def __init__(self, address: str, seed: int) -> None:
        self.address, self.random, self.appends = address, random.Random(seed), 0
        self.connect()

    def connect(self) -> None:
        self.flight = flight.connect(self.address)
        options = {DatabaseOptions.AUTHORIZATION_HEADER.value: f"Bearer {TOKEN}"}
        self.connection = dbapi.connect(self.address, options, autocommit=True)

    def close(self) -> None:
        self.flight.close()
        self.connection.close()

    def box(self, side: int) -> list[int]:
        x, y = (self.random.randrange(SIDE - side) for _ in range(2))
        return [x, y, x + side - 1, y + side - 1]

    def value(self, sql: str, parameters: list[int] | None = None) -> Any:
        with self.connection.cursor() as cursor:
            cursor.execute(sql, parameters)
            return cursor.fetchall()[0][0]

    def put(self, name: str, table: pa.Table) -> None:
        path = flight.FlightDescriptor.for_path(name)
        writer, reply = self.flight.do_put(path, table.schema, CALL)
        with writer:
            writer.write_table(table, max_chunksize=65536)
            writer.done_writing()
            reply.read()

    def window(self) -> None:
        side = self.random.randint(1, 60)
        ticket = flight.Ticket(json.dumps({"table": "points", "bbox": self.box(side)}))
        assert self.flight.do_get(ticket, CALL).read_all().num_rows == side**2

    def sql_window(self) -> None:
        inside = "ST_Intersects(geometry, ST_MakeEnvelope($1, $2, $3, $4))"
        assert self.value(f"SELECT count(*) FROM points WHERE {inside}", self.box(30)) == 900

    def join(self) -> None:
        cells = self.random.randint(100, 10_000)
        sql = "SELECT count(*) FROM cells c JOIN points p ON ST_Contains(c.geometry, p.geometry)"
        assert self.value(f"{sql} WHERE c.id < {cells}") == cells * CELL**2

    def aggregate(self) -> None:
        groups = self.random.randint(1, 50_000)
        assert self.value(f"SELECT count(DISTINCT id % {groups}) FROM points") == groups

    def append(self) -> None:
        places = [self.box(1)[:2] for _ in range(APPENDED_ROWS)]
        self.put("events", with_geometry(shapely.points(places)))
        self.appends += 1
        assert self.value("SELECT count(*) FROM events") >= self.appends * APPENDED_ROWS

    def hang_up(self) -> None:
        stream = self.flight.do_get(flight.Ticket('{"table": "points"}'), CALL)
        stream.read_chunk()
        stream.cancel()

    def reconnect(self) -> None:
        self.close()
        self.connect()


MIX: dict[Callable[[Client], None], int] = {
    Client.window: 55,
    Client.sql_window: 30,
    Client.append: 5,
    Client.join: 3,
    Client.aggregate: 3,
    Client.hang_up: 2,
    Client.reconnect: 2,
}


def start_cluster(given: argparse.Namespace, stack: ExitStack) -> tuple[str, dict[str, int]]:
    """The query node's address, and the process id of each service."""
    warehouse = given.warehouse or stack.enter_context(tempfile.TemporaryDirectory())
    environment = os.environ | {
        "QUADLAKE_WAREHOUSE": warehouse,
        "QUADLAKE_TOKEN": TOKEN,
        "QUADLAKE_MEMORY_LIMIT": given.memory_limit,
        "QUADLAKE_CATALOG": given.catalog,
    }
    ids: dict[str, int] = {}

    def serve(name: str, *flags: str) -> str:
        command = [given.quadlake, "serve", name.split()[0], *flags]
        address, ids[name] = stack.enter_context(started(command, environment))
        return address

    environment["QUADLAKE_CATALOG"] = serve("catalog")
    environment["QUADLAKE_WORKERS"] = ",".join(serve(f"worker {n}") for n in range(given.workers))
    return serve("query", "--ingest", serve("ingest")), ids


def load(client: Client) -> None:
    client.put("points", with_geometry(shapely.points(*np.divmod(np.arange(SIDE**2), SIDE))))
    x, y = (at * CELL - 0.5 for at in np.divmod(np.arange((SIDE // CELL) ** 2), SIDE // CELL))
    client.put("cells", with_geometry(shapely.box(x, y, x + CELL, y + CELL)))
    client.append()


def work(client: Client, stop: threading.Event, pause: float) -> tuple[Counter[str], Counter[str]]:
    done, errors = Counter[str](), Counter[str]()
    while not stop.wait(client.random.uniform(0, 2 * pause)):
        [action] = client.random.choices(list(MIX), list(MIX.values()))
        try:
            action(client)
            done[action.__name__] += 1
        except Exception as error:
            errors[f"{action.__name__}: {error!r}"[:300]] += 1
    return done, errors


def report_memory(samples: dict[str, list[float]]) -> bool:
    print("\n| process | median MB in each fifth of the run | flat |\n| --- | --- | --- |")
    all_flat = True
    for name, values in samples.items():
        fifths = [statistics.median(part) for part in np.array_split(values, 5)]
        is_flat = fifths[4] <= fifths[2] * GROWTH + SLACK_MB
        figures = ", ".join(f"{mb:.0f}" for mb in fifths)
        print(f"| {name} | {figures} | {'yes' if is_flat else 'NO'} |")
        all_flat &= is_flat
    return all_flat


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.soak", description=__doc__)
    add = parser.add_argument
    add("--quadlake", type=Path, default="target/release/quadlake", help="the binary")
    add("--warehouse", help="an empty one (default: a temporary folder)")
    add("--catalog", default="", help="an empty one (default: SQLite in the warehouse)")
    add("--clients", type=int, default=32)
    add("--workers", type=int, default=2)
    add("--seconds", type=int, default=300)
    add("--pause", type=float, default=0.1, help="mean seconds between a client's requests")
    add("--memory-limit", default="1GB", help="of each process")
    given = parser.parse_args()

    with ExitStack() as stack:
        address, ids = start_cluster(given, stack)
        clients = [Client(address, seed) for seed in range(given.clients)]
        for client in clients:
            stack.callback(client.close)
        load(clients[0])
        stop = threading.Event()
        samples: dict[str, list[float]] = {name: [] for name in ids}
        with ThreadPoolExecutor(given.clients) as threads:
            outcomes = [threads.submit(work, client, stop, given.pause) for client in clients]
            try:
                for _ in range(given.seconds):
                    time.sleep(1)
                    for name, pid in ids.items():
                        samples[name].append(psutil.Process(pid).memory_info().rss / 1e6)
            finally:
                stop.set()
        done, errors = (sum((one.result()[i] for one in outcomes), Counter[str]()) for i in (0, 1))
        acknowledged = sum(client.appends for client in clients) * APPENDED_ROWS
        if (stored := clients[0].value("SELECT count(*) FROM events")) != acknowledged:
            errors[f"{acknowledged} rows were acknowledged, and {stored} are stored"] = 1

    print(f"{done.total()} requests: {dict(done.most_common())}\n{errors.total()} errors")
    for error, count in errors.most_common():
        print(f"  {count} x {error}")
    return 0 if report_memory(samples) and not errors else 1


if __name__ == "__main__":
    sys.exit(main())
