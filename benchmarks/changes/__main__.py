"""python -m benchmarks.changes --quadlake BINARY --footprints FILE [stream edit compact time]"""

import argparse
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

from benchmarks.server import Server, median_seconds, serving

KEY = "building_id"
WRITERS, WRITE_ROWS = 16, 100


def in_box(rows: pa.Table, side: float, count: int) -> list[str]:
    """Conditions for boxes around the first rows, which are in random order."""
    shapes = shapely.from_wkb(rows["geometry"][:count].to_pylist())
    centres = shapely.get_coordinates(shapely.centroid(shapes))
    boxes = np.hstack([centres - side / 2, centres + side / 2]).round(2).tolist()
    return [f"ST_Intersects(geometry, ST_MakeEnvelope{tuple(box)})" for box in boxes]


def reload_seconds(server: Server, path: Path, *flags: str) -> float:
    return median_seconds(lambda _: server.run("ingest", "t", path, "--mode", "replace", *flags))


def stream(server: Server, path: Path, rows: pa.Table) -> None:
    file = reload_seconds(server, path)
    flight = median_seconds(lambda _: server.put("t", rows, ("mode", "replace")))
    print(f"file load {file:.2f} s, DoPut {flight:.2f} s: {file / flight:.2f}x the speed")

    def write(number: int) -> tuple[float, int]:
        batch, began = rows.slice(number * WRITE_ROWS, WRITE_ROWS), time.perf_counter()
        answer = server.put("small", batch, ("request-id", str(number)))
        return time.perf_counter() - began, answer["snapshot"]

    for writers, writes in [(1, 200), (WRITERS, 3200)]:
        began = time.perf_counter()
        with ThreadPoolExecutor(writers) as pool:
            first = writers * 1000
            latencies, snapshots = zip(*pool.map(write, range(first, first + writes)), strict=True)
        elapsed = time.perf_counter() - began
        median, p99 = np.percentile(latencies, [50, 99]) * 1000
        print(
            f"{writers} writers of {WRITE_ROWS} rows: {writes / elapsed:.0f} writes a second in "
            f"{len(set(snapshots)) / elapsed:.0f} commits, median {median:.1f} ms, p99 {p99:.1f} ms"
        )


def edit(server: Server, path: Path, rows: pa.Table) -> None:
    reload = reload_seconds(server, path, "--key", KEY)
    print(f"reload {reload:.2f} s")
    keys = [
        f"SELECT * FROM {{}} WHERE {KEY} = {key}" for key in range(1, len(rows), len(rows) // 50)
    ]
    plan = str(server.sql("EXPLAIN " + keys[9].format("t")).to_pylist())
    print(
        f"look-up by key {server.milliseconds(['t'], keys)[0]:.1f} ms,",
        re.findall(r"row_groups=\d+ of \d+", plan),
    )
    towns = in_box(rows, 800, 18)
    # Each run needs keys of its own: upserted rows lie together in one small file.
    picks = np.random.default_rng(5).choice(len(rows), (3, 1000), replace=False)
    scattered = [rows.take(pick) for pick in picks]
    times = {
        "UPDATE in 800 m": median_seconds(
            lambda n: server.sql(f"UPDATE t SET height = 1 WHERE {towns[n]}"), 9
        ),
        "DELETE in 800 m": median_seconds(
            lambda n: server.sql(f"DELETE FROM t WHERE {towns[9 + n]}"), 9
        ),
        "1,000 scattered upserts": median_seconds(
            lambda n: server.put("t", scattered[n], ("mode", "upsert")), len(scattered)
        ),
        "1 upsert": median_seconds(
            lambda n: server.put("t", rows.slice(100 + n, 1), ("mode", "upsert")), 9
        ),
    }
    for name, time_taken in times.items():
        print(f"{name} {time_taken:.3f} s: {time_taken / reload:.2f} of the reload")


def compact(server: Server, path: Path, rows: pa.Table) -> None:
    appended = 1000 * WRITE_ROWS
    server.run("ingest", "fresh", path)
    server.put("t", rows.slice(appended))
    loaded = server.bytes_written("t")
    for first in range(0, appended, WRITE_ROWS):
        server.put("t", rows.slice(first, WRITE_ROWS))
    waited = server.wait_for_compaction("t")
    files = len(server.run("files", "t").splitlines())
    written = (server.bytes_written("t") - loaded) / (loaded * appended / (len(rows) - appended))
    print(f"1,000 appends: {files} files {waited:.1f} s later, {written:.1f}x their size written")
    for side in (20, 800):
        windows = [f"SELECT * FROM {{}} WHERE {box}" for box in in_box(rows, side, 201)]
        fresh, compacted = server.milliseconds(["fresh", "t"], windows)
        print(
            f"{side} m: fresh {fresh:.2f} ms, compacted {compacted:.2f}: {compacted / fresh:.2f}x"
        )


def over_time(server: Server, _: Path, rows: pa.Table) -> None:
    """Two days of rows that arrive in the order of their times, and are then fully compacted."""
    hour = 3600 * 10**6
    times = pa.array(np.linspace(0, 48 * hour - 1, len(rows)).astype("datetime64[us]"))
    rows = rows.set_column(rows.schema.get_field_index("captured"), "captured", times)
    tables = {"plain": [], "hourly": [("partition-by", "captured:hour")]}
    for table, options in tables.items():
        for first in range(0, len(rows), len(rows) // 96):
            server.put(table, rows.slice(first, len(rows) // 96), *options)
        server.run("compact", table, "--full")
    for name, side, since in [
        ("last hour", 800, 47),
        ("last hour", 120_000, 47),
        ("all time", 800, 0),
    ]:
        recent = f"captured >= to_timestamp_micros({since * hour})"
        queries = [f"SELECT * FROM {{}} WHERE {box} AND {recent}" for box in in_box(rows, side, 51)]
        plain, hourly = server.milliseconds(list(tables), queries)
        print(f"{side} m, {name}: not partitioned {plain:.2f} ms, by the hour {hourly:.2f} ms")


def main() -> None:
    parts = {"stream": stream, "edit": edit, "compact": compact, "time": over_time}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--quadlake", type=Path, default=Path("target/release/quadlake"))
    parser.add_argument("--footprints", type=Path, required=True)
    parser.add_argument("--folder", type=Path, help="where the warehouses go")
    arguments = parser.parse_args()
    rows = pq.read_table(arguments.footprints)
    for part in arguments.parts:
        flags = [] if part in ("stream", "compact") else ["--no-compaction"]
        with serving(arguments.quadlake, arguments.folder, *flags) as server:
            parts[part](server, arguments.footprints, rows)


if __name__ == "__main__":
    main()
