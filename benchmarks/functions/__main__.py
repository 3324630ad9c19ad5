"""Times each spatial function in Quadlake, DuckDB and SedonaDB, and prints the ratios.

The peers hold their tables in memory. Quadlake reads its own files, and is asked through ADBC.
"""

import argparse
import re
import statistics
import tempfile
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.engines.quadlake import Quadlake
from benchmarks.functions.calls import OF_ANY, OF_POINTS, OF_POLYGONS
from benchmarks.functions.peers import Run, peers
from benchmarks.functions.sizing import ENOUGH, Timing, size, timed
from benchmarks.functions.tables import KINDS, Kind
from benchmarks.model import Query, Settings, Table

DISSOLVE = "SELECT count(u) FROM (SELECT ST_Union_Agg(g) AS u FROM zone GROUP BY z_country) AS t"


def race(label: str, sql: str, ours: Run, timings: dict[str, Timing]) -> tuple[float, float]:
    """Prints a row of the report. Gives the least seconds of Quadlake and of the better peer."""
    better = min(timings, key=lambda name: timings[name])
    theirs = timings[better].seconds
    # The cache keeps a page from its second use on.
    runs = [timed(ours, sql) for _ in range(3)]
    if any(run.count != timings[better].count for run in runs):
        raise SystemExit(f"{label}: Quadlake and {better} count different results")
    seconds = min(run.seconds for run in runs)
    cells = f"{1000 * seconds:.1f} | {better} | {1000 * theirs:.1f} | {theirs / seconds:.2f}"
    print(f"| {label} | {cells} |", flush=True)
    return seconds, theirs


def race_calls(kinds: list[Kind], pattern: str, ours: Run, others: dict[str, Run]) -> None:
    print(f"| case | Quadlake, ms | better peer | ms | times faster |\n{'| --- ' * 5}|")
    ratios: dict[str, dict[str, float]] = {}
    for kind in kinds:
        calls = OF_ANY + (OF_POINTS if kind.vertices == 1 else OF_POLYGONS)
        for call in filter(re.compile(pattern).search, calls):
            case, timings = size(call, kind, ours, others)
            if not timings:
                continue
            label = f"{call}, {case.passes} x {case.rows} {kind.name}"
            seconds, theirs = race(label, case.sql(), ours, timings)
            for group in (kind.name, "all", *["long enough"] * (theirs >= ENOUGH)):
                ratios.setdefault(group, {})[label] = theirs / seconds
    print(f"\n| cases | count | geometric mean | under 0.8 |\n{'| --- ' * 4}|")
    for group, found in ratios.items():
        mean, slow = statistics.geometric_mean(found.values()), sum(r < 0.8 for r in found.values())
        print(f"| {group} | {len(found)} | {mean:.2f} | {slow} |")


def race_dissolve(ours: Run, others: dict[str, Run]) -> None:
    """The peers can take minutes, so each time is printed as soon as it is known."""
    seconds = min(timed(ours, DISSOLVE).seconds for _ in range(3))
    print(f"Quadlake: {seconds:.2f} s", flush=True)
    for name, run in others.items():
        theirs = timed(run, DISSOLVE).seconds
        print(f"{name}: {theirs:.2f} s, {theirs / seconds:.1f} times as long", flush=True)


def prepare(kinds: list[Kind], zone: Path | None, engine: Quadlake, folder: Path) -> list[Table]:
    """Makes and loads the tables that the folder lacks."""
    tables = []
    for kind in kinds:
        for rows in kind.rows:
            tables.append(kind.table(rows, folder))
            if not tables[-1].path.exists():
                kind.write(rows, tables[-1].path)
                engine.load(tables[-1])
    if zone:
        tables.append(Table("zone", folder / "zone.parquet", ("g",)))
        if not tables[-1].path.exists():
            zones = pq.read_table(zone, columns=["z_country", "z_boundary"])
            pq.write_table(zones.rename_columns(["z_country", "g"]), tables[-1].path, 4096)
            engine.load(tables[-1])
    return tables


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.functions", description=__doc__)
    parser.add_argument("--quadlake", type=Path, default="target/release/quadlake")
    parser.add_argument("--folder", type=Path, help="where to keep the tables for the next run")
    parser.add_argument("--shapes", default="", help="only the kinds that this pattern matches")
    parser.add_argument("--calls", default="", help="only the calls that this pattern matches")
    parser.add_argument("--zone", type=Path, help="dissolve SpatialBench's zone table instead")
    given = parser.parse_args()
    kinds = [kind for kind in KINDS if re.search(given.shapes, kind.name) and not given.zone]

    with tempfile.TemporaryDirectory() as scratch:
        folder = given.folder or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        engine = Quadlake(Settings(given.quadlake.absolute(), None, 0, None, None), folder)
        tables = prepare(kinds, given.zone, engine, folder)
        others = peers(tables)
        engine.start()
        try:
            client = engine.connect(tables)

            def ours(sql: str) -> object:
                return client.query(Query("function", sql))

            if given.zone:
                race_dissolve(ours, others)
            else:
                race_calls(kinds, given.calls, ours, others)
        finally:
            engine.stop()


if __name__ == "__main__":
    main()
