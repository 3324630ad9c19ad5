"""Times each spatial function in Quadlake, DuckDB and SedonaDB, and prints the ratios.

The peers hold their tables in memory. Quadlake reads its own files, and is asked through ADBC.
"""

import argparse
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import sedonadb
import shapely
from duckdb_extensions import import_extension

from benchmarks.engines.base import literal
from benchmarks.engines.quadlake import Quadlake
from benchmarks.functions.calls import IN_DUCKDB, OF_ANY, OF_POINTS, OF_POLYGONS
from benchmarks.model import Query, Settings, Table

# The rows of each table, and the vertices of each of its shapes.
SIZES = {"points": (250_000, 1), "small": (25_000, 12), "large": (100, 2_000)}
GEOMETRY = ("g", "h", "l", "p")
DISSOLVE = "SELECT count(u) FROM (SELECT ST_Union_Agg(g) AS u FROM zone GROUP BY z_country) AS t"

Run = Callable[[str], Any]


def shapes(rows: int, vertices: int) -> pa.Table:
    """Points, or islands about 0.02 degrees across whose coasts are ragged at every scale."""
    rng = np.random.default_rng(vertices)
    centres = rng.uniform((-1, 43), (7, 49), (rows, 1, 2))
    angles = np.linspace(0, 2 * np.pi, vertices, endpoint=False)
    waves = [np.sin(3**n * angles + rng.uniform(0, 6, (rows, 1))) * 0.45**n for n in range(1, 7)]
    radii = 0.01 + 0.005 * np.sum(waves, axis=0)
    rings = centres + radii[:, :, None] * np.c_[np.cos(angles), np.sin(angles)]
    g = shapely.points(rings[:, 0]) if vertices == 1 else shapely.polygons(rings)
    near = centres[:, 0] + rng.normal(0, 0.01, (rows, 2))
    others = shapely.transform(g, lambda xy: xy + (0.011, 0.007))
    outlines = g if vertices == 1 else shapely.boundary(g)
    columns = map(shapely.to_wkb, (g, others, outlines, shapely.points(near)))
    written = {"wkt": shapely.to_wkt(g), "wkb": shapely.to_wkb(g), "json": shapely.to_geojson(g)}
    ordinates = {"x": near[:, 0], "y": near[:, 1]}
    return pa.table(dict(zip(GEOMETRY, columns, strict=True)) | written | ordinates)


def peers(tables: list[Table]) -> dict[str, Run]:
    duck, sedona = duckdb.connect(), sedonadb.connect()
    import_extension("spatial", con=duck)
    duck.execute("LOAD spatial; SET enable_progress_bar = false")
    for table in tables:
        columns = ", ".join(
            f"ST_GeomFromWKB({name}) AS {name}" if name in table.geometry else f'"{name}"'
            for name in pq.read_schema(table.path).names
        )
        duck.execute(f"CREATE TABLE {table.name} AS SELECT {columns} FROM {literal(table.path)}")
        sedona.read_parquet(table.path).to_view("source", overwrite=True)
        sedona.sql(f"SELECT {columns} FROM source").to_memtable().to_view(table.name)

    def in_duckdb(sql: str) -> Any:
        for ours, theirs in IN_DUCKDB.items():
            sql = sql.replace(ours, theirs)
        return duck.execute(sql).to_arrow_table()

    return {"DuckDB": in_duckdb, "SedonaDB": lambda sql: sedona.sql(sql).to_arrow_table()}


def timed(run: Run, sql: str, repeats: int) -> tuple[float, int]:
    """The least time of some runs, and the count. A slow run is not repeated."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < 0.2:
        began = time.perf_counter()
        count = run(sql)[0][0].as_py()
        times.append(time.perf_counter() - began)
    return min(times), count


def race(label: str, sql: str, ours: Run, others: dict[str, Run], repeats: int) -> float | None:
    """Prints a row of the report, and gives how many times faster than the better peer we are."""
    seconds, count = timed(ours, sql, repeats)
    cells, times = [], []
    for run in others.values():
        try:
            theirs, their_count = timed(run, sql, repeats)
        except (duckdb.Error, sedonadb._lib.SedonaError):
            cells.append("")
            continue
        # One that gives NULL for other rows has done other work.
        cells.append(f"{1000 * theirs:.1f}" + " (other rows)" * (their_count != count))
        times += [theirs] * (their_count == count)
    ratio = min(times) / seconds if times else None
    shown = f"{ratio:.2f}" if ratio else ""
    print(f"| {label} | {1000 * seconds:.1f} | {' | '.join(cells)} | {shown} |", flush=True)
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.functions", description=__doc__)
    parser.add_argument("--quadlake", type=Path, default="target/release/quadlake")
    parser.add_argument("--zone", type=Path, help="SpatialBench's zone table, to dissolve")
    parser.add_argument("--calls", default="", help="only the calls that this pattern matches")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="a factor for the tables' rows")
    given = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        tables = [Table(name, folder / f"{name}.parquet", GEOMETRY) for name in SIZES]
        for table in tables:
            rows, vertices = SIZES[table.name]
            rows = max(8, int(rows * given.scale))
            pq.write_table(shapes(rows, vertices), table.path, row_group_size=rows // 8)
        if given.zone:
            zones = pq.read_table(given.zone, columns=["z_country", "z_boundary"])
            tables.append(Table("zone", folder / "zone.parquet", ("g",)))
            pq.write_table(zones.rename_columns(["z_country", "g"]), tables[-1].path, 4096)
        engine = Quadlake(Settings(given.quadlake.absolute(), None, 0, None, None), folder)
        for table in tables:
            engine.load(table)
        others = peers(tables)
        engine.start()
        try:
            report(engine.connect(tables).query, others, given)
        finally:
            engine.stop()


def report(
    query: Callable[[Query], Any], others: dict[str, Run], given: argparse.Namespace
) -> None:
    def ours(sql: str) -> Any:
        return query(Query("function", sql))

    print(f"| milliseconds | Quadlake | {' | '.join(others)} | times faster |\n{'| --- ' * 5}|")
    ratios = {}
    for table in SIZES:
        calls = OF_ANY + (OF_POINTS if table == "points" else OF_POLYGONS)
        for call in filter(re.compile(given.calls).search, calls):
            label, sql = f"{call}, {table}", f"SELECT count({call}) FROM {table}"
            if ratio := race(label, sql, ours, others, given.repeats):
                ratios[label] = ratio
    if given.zone:
        race("dissolving the zones by country", DISSOLVE, ours, others, given.repeats)
    if ratios:
        slow = [f"{label} ({ratio:.2f})" for label, ratio in ratios.items() if ratio < 0.8]
        mean = statistics.geometric_mean(ratios.values())
        print(f"\nGeometric mean of {len(ratios)}: {mean:.2f}")
        print(f"Under 0.8: {'; '.join(slow) or 'none'}")


if __name__ == "__main__":
    main()
