"""Races `quadlake convert` against GDAL and DuckDB: each format to sorted GeoParquet, and back."""

import argparse
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pyproj

from benchmarks import footprints

LOADS = ["csv", "geojson", "geojsonl", "fgb", "gpkg", "shp", "arrow"]
EXPORTS = ["csv", "geojson", "geojsonl", "fgb", "gpkg", "arrow"]
PEERS = ["gdal", "duckdb"]
# A Shapefile cuts the name of the ids short.
DIGEST = "SELECT count(*), sum(id::BIGINT) FROM (SELECT \"{}\" AS id FROM '{}')"


@dataclass(frozen=True)
class Race:
    quadlake: Path
    gis: Path
    folder: Path
    rows: int
    repeats: int
    peers: list[str]

    def source(self, extension: str) -> Path:
        """The footprints as GDAL writes them in a format."""
        path = self.folder / f"footprints.{extension}"
        if not path.exists():
            if extension == "parquet":
                footprints.write(path, self.rows)
            else:
                self.convert("gdal", self.source("parquet"), path)
        return path

    def convert(self, engine: str, source: Path, target: Path) -> float:
        """Quadlake's seconds are those of its whole process, and include a sync to disk."""
        target.unlink(missing_ok=True)
        if engine == "quadlake":
            start = time.perf_counter()
            run([self.quadlake, "convert", source, target])
            return time.perf_counter() - start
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
        arguments: list[str | Path] = [engine, source, target, *map(str, bounds)]
        return float(run([python, "-m", "benchmarks.files.peers", *arguments], environment))

    def best_time(self, engine: str, source: Path, extension: str) -> float:
        target = self.folder / f"{engine}.{extension}"
        seconds = min(self.convert(engine, source, target) for _ in range(self.repeats))
        digest = DIGEST.format("building_i" if source.suffix == ".shp" else "building_id", target)
        found = run([self.quadlake, "sql", "--format", "csv", digest]).split()[1]
        if found != f"{self.rows},{self.rows * (self.rows - 1) // 2}":
            raise SystemExit(f"{target} has the wrong rows")
        target.unlink()
        return seconds

    def report_line(self, source: str, target: str) -> str:
        ours, *peers = (
            self.best_time(one, self.source(source), target) for one in ["quadlake", *self.peers]
        )
        times = " | ".join(f"{seconds:.3f}" for seconds in [ours, *peers])
        return f"| {source} | {target} | {times} | {min(peers) / ours:.1f} |"


def run(command: list[str | Path], environment: dict[str, str] | None = None) -> str:
    variables = os.environ | (environment or {})
    done = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(map(str, command))}: {done.stderr}")
    return done.stdout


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
    )
    print(f"| from | to | quadlake s | {' s | '.join(given.peers)} s | times as fast |")
    print("| --- " * (4 + len(given.peers)) + "|")
    for source in given.loads:
        print(race.report_line(source, "parquet"), flush=True)
    for target in given.exports:
        print(race.report_line("parquet", target), flush=True)


if __name__ == "__main__":
    main()
