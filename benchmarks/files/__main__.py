"""Races `quadlake convert` against GDAL and DuckDB: each format to sorted GeoParquet, and back."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import pyproj

from benchmarks import footprints

LOADS = ["csv", "geojson", "geojsonl", "fgb", "gpkg", "shp", "arrow"]
EXPORTS = ["csv", "geojson", "geojsonl", "fgb", "gpkg", "arrow"]
PEERS = ["gdal", "duckdb"]
# A Shapefile cuts the name of the ids short.
DIGEST = "SELECT count(*), sum(id::BIGINT) FROM (SELECT \"{}\" AS id FROM '{}')"


@dataclass(frozen=True, order=True)
class Run:
    seconds: float
    peak_bytes: int
    output: str
    was_stopped: bool

    def shown(self, value: float, digits: int) -> str:
        return f"{'>' if self.was_stopped else ''}{value:.{digits}f}"


@dataclass(frozen=True)
class Race:
    quadlake: Path
    gis: Path
    folder: Path
    rows: int
    repeats: int
    peers: list[str]
    maker: str
    patience: float

    def source(self, extension: str) -> Path:
        path = self.folder / f"footprints.{extension}"
        if not path.exists():
            if extension == "parquet":
                footprints.write(path, self.rows)
            else:
                maker = "gdal" if extension == "shp" else self.maker
                self.convert(maker, self.source("parquet"), path)
        return path

    def convert(self, engine: str, source: Path, target: Path, limit: float = 0) -> Run:
        """Quadlake's seconds are those of its whole process, and include a sync to disk."""
        target.unlink(missing_ok=True)
        if engine == "quadlake":
            return run([self.quadlake, "convert", source, target])
        bounds = footprints.table(self.source("parquet")).bounds
        if "json" in source.suffix:
            to_degrees = pyproj.Transformer.from_crs(footprints.EPSG, 4326, always_xy=True)
            bounds = to_degrees.transform_bounds(*bounds)
        python, environment = Path(sys.executable), {}
        if engine == "gdal":
            python = self.gis / "python"
            environment = {
                "PROJ_DATA": str(self.gis.parent / "share/proj"),
                "GDAL_DRIVER_PATH": str(self.gis.parent / "lib/gdalplugins"),
            }
        arguments: list[str | Path] = [engine, source, target, *map(str, [limit, *bounds])]
        done = run([python, "-m", "benchmarks.files.peers", *arguments], environment)
        return replace(done, seconds=limit if done.was_stopped else float(done.output))

    def best_run(self, engine: str, source: Path, extension: str, limit: float = 0) -> Run:
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            target = Path(folder, f"{engine}.{extension}")
            runs = []
            for _ in range(self.repeats):
                runs.append(self.convert(engine, source, target, limit))
                if runs[-1].was_stopped:
                    return min(runs)
            ids = "building_i" if source.suffix == ".shp" else "building_id"
            found = run([self.quadlake, "sql", "--format", "csv", DIGEST.format(ids, target)])
            if found.output.split()[1] != f"{self.rows},{self.rows * (self.rows - 1) // 2}":
                raise SystemExit(f"{target} has the wrong rows")
        return min(runs)

    def report_line(self, source: str, target: str) -> str:
        ours = self.best_run("quadlake", self.source(source), target)
        limit = max(1, self.patience * ours.seconds) if self.patience else 0
        peers = [self.best_run(one, self.source(source), target, limit) for one in self.peers]
        cells = [source, target]
        for one in [ours, *peers]:
            cells += [one.shown(one.seconds, 3), one.shown(one.peak_bytes / 1e6, 0)]
        cells.append(min(peers).shown(min(peers).seconds / ours.seconds, 1))
        return f"| {' | '.join(cells)} |"


def run(command: list[str | Path], environment: dict[str, str] | None = None) -> Run:
    """The peak memory is never below this process's own, which a child starts with."""
    variables = os.environ | (environment or {})
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, env=variables, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode not in (0, -signal.SIGALRM):
            raise SystemExit(f"{' '.join(map(str, command))}: {errors.read()}")
        return Run(seconds, usage.ru_maxrss * 1024, output.read(), process.returncode != 0)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.files", description=__doc__)
    add = parser.add_argument
    add("--quadlake", type=Path, default="target/release/quadlake", help="the binary")
    add("--gis", type=Path, required=True, help="the bin folder of GDAL")
    add("--data", type=Path, default="target/benchmarks", help="keeps the generated files")
    add("--rows", type=int, default=3_200_000)
    add("--repeats", type=int, default=3, help="runs, of which the best counts")
    add("--loads", nargs="*", choices=LOADS, default=LOADS)
    add("--exports", nargs="*", choices=EXPORTS, default=EXPORTS)
    add("--peers", nargs="+", choices=PEERS, default=PEERS)
    add("--maker", choices=["gdal", "quadlake"], default="gdal", help="writes the inputs")
    add("--patience", type=float, default=0, help="stops a peer at this many times our time")
    given = parser.parse_args()
    folder = given.data.absolute() / f"files-{given.rows}"
    folder.mkdir(parents=True, exist_ok=True)
    race = Race(
        given.quadlake.absolute(),
        given.gis.absolute(),
        folder,
        given.rows,
        given.repeats,
        given.peers,
        given.maker,
        given.patience,
    )
    start_up = min(run([race.quadlake, "--version"]) for _ in range(5))
    print(f"Quadlake's times include {start_up.seconds:.3f} s of start-up.\n")
    engines = [f"{engine} s | MB" for engine in ["quadlake", *given.peers]]
    print(f"| from | to | {' | '.join(engines)} | times as fast |")
    print("| --- " * (3 + 2 * len(engines)) + "|")
    for source in given.loads:
        print(race.report_line(source, "parquet"), flush=True)
    for target in given.exports:
        print(race.report_line("parquet", target), flush=True)


if __name__ == "__main__":
    main()
