"""What native x and y cost or save against WKB, for the footprints and for their centroids."""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.engines.quadlake import SqlClient
from benchmarks.model import Query

LAYOUTS = {"wkb": [], "bare": ["--no-covering"], "native": ["--encoding", "native"]}
# The side of a window in metres, and how many are asked.
WINDOWS = [(20, 60), (20_000, 20)]
ZONES = "SELECT ST_Buffer(geometry, 300) AS geometry FROM points_wkb WHERE building_id % 1000 = 0"


def ask(client: SqlClient, statements: list[str]) -> tuple[float, list[object]]:
    """The median milliseconds, and the answers."""
    times, answers = [], []
    for sql in statements:
        start = time.perf_counter()
        answers.append(client.query(Query("", sql)))
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times), list(answers)


def measure(quadlake: Path, footprints: Path, folder: Path) -> None:
    command: list[str | Path] = [quadlake, "--warehouse", folder / "warehouse"]

    def run(*args: str | Path) -> str:
        return subprocess.check_output([*command, *args], text=True)

    sources = {"points": folder / "points.parquet", "polygons": footprints}
    columns = 'building_id, "use", suburb, height, captured, ST_Centroid(geometry) AS geometry'
    centroids = f"SELECT {columns} FROM '{footprints}'"
    run("sql", centroids, "--output", folder / "points.arrow")
    run("convert", folder / "points.arrow", sources["points"], "--sort-by=none", "--no-covering")
    lines = {}
    for kind, source in sources.items():
        for layout, flags in LAYOUTS.items():
            table, start = f"{kind}_{layout}", time.perf_counter()
            run("ingest", table, source, *flags)
            seconds = time.perf_counter() - start
            size = sum(
                file.stat().st_size for file in folder.glob(f"warehouse/{table}/**/*.parquet")
            )
            lines[table] = [f"{size / 1e6:.0f}", f"{seconds:.2f}"]
    run("sql", ZONES, "--output", folder / "zones.parquet")
    run("ingest", "zones", folder / "zones.parquet")
    some = "SELECT ST_X(geometry), ST_Y(geometry) FROM points_wkb WHERE building_id < 80"
    centres = [
        list(map(float, row.split(",")))
        for row in run("sql", "--format=csv", some).splitlines()[1:]
    ]

    print("| table | MB | load s | 20 m window ms | 20 km window ms | join ms |")
    print("| --- | --- | --- | --- | --- | --- |")
    expected: dict[tuple[str, int], list[object]] = {}
    for table, cells in lines.items():
        hits = f"SELECT count(*), sum(building_id) FROM {table} t"
        lots = [
            [
                f"{hits} WHERE ST_Intersects(geometry, ST_MakeEnvelope("
                f"{x - side / 2}, {y - side / 2}, {x + side / 2}, {y + side / 2}))"
                for x, y in centres[-count:]
            ]
            for side, count in WINDOWS
        ]
        lots.append([f"{hits} JOIN zones z ON ST_Intersects(z.geometry, t.geometry)"] * 3)
        serve: list[str | Path] = [*command, "serve", "--no-compaction", "--listen", "127.0.0.1:0"]
        with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout is not None
                client = SqlClient(server.stdout.readline().split()[-1])
                for number, statements in enumerate(lots):
                    median, answers = ask(client, statements)
                    if expected.setdefault((table.split("_")[0], number), answers) != answers:
                        raise SystemExit(f"{table} gives other answers")
                    cells.append(f"{median:.1f}")
            finally:
                server.kill()
        print(f"| {table} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.files.native", description=__doc__)
    parser.add_argument("footprints", type=Path, help="as python -m benchmarks generates them")
    parser.add_argument("--quadlake", type=Path, default="target/release/quadlake")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(given.quadlake, given.footprints.absolute(), Path(scratch))
