"""Races statistics by zone against exactextract, and values at points against rasterio."""

import argparse
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar

import geopandas as gpd
import numpy as np
import pyarrow as pa
import rasterio
import shapely
from exactextract import exact_extract

from benchmarks.data import made
from benchmarks.rasters import inputs
from benchmarks.server import Server, serving

T = TypeVar("T")
JOIN = "FROM tiles t JOIN {} z ON ST_Intersects(t.geometry, z.geometry)"
STRATEGIES = ["feature-sequential", "raster-sequential"]


def timed(work: Callable[[], T]) -> tuple[float, T]:
    began = perf_counter()
    result = work()
    return perf_counter() - began, result


@dataclass(frozen=True)
class Race:
    server: Server
    raster: Path
    has_classes: bool
    repeats: int

    def load(self, table: str, path: Path) -> float:
        load = partial(self.server.run, "ingest", table, path, "--mode", "replace")
        return statistics.median(timed(load)[0] for _ in range(self.repeats))

    def ask(self, sql: str) -> tuple[float, float, pa.Table]:
        """The seconds of the first run, the median of the later ones, and the answer."""
        runs = [timed(partial(self.server.sql, sql)) for _ in range(1 + self.repeats)]
        return runs[0][0], statistics.median(run[0] for run in runs[1:]), runs[-1][1].sort_by("id")

    def zones(self, table: str, path: Path) -> tuple[float, float, float]:
        """Count, mean and the shares of the classes. The peer has its zones in memory."""
        calls = ["RS_SummaryStatsAgg", "RS_HistogramAgg"][: 1 + self.has_classes]
        columns = ", ".join(f"{call}(t.rast, z.geometry) AS c{n}" for n, call in enumerate(calls))
        first, warm, ours = self.ask(f"SELECT z.id, {columns} {JOIN.format(table)} GROUP BY z.id")

        operations = ["count", "mean", *(["unique", "frac"] if self.has_classes else [])]
        extract = partial(exact_extract, str(self.raster), gpd.read_parquet(path), operations)
        runs = [timed(partial(extract, strategy=strategy)) for strategy in STRATEGIES]
        theirs = [feature["properties"] for feature in runs[0][1]]
        found = {row["id"]: row for row in ours.to_pylist()}
        for zone, expected in enumerate(theirs):
            if (expected["count"] or zone in found) and not agrees(found[zone], expected):
                raise SystemExit(f"{table} {zone}: {found[zone]}, but exactextract {expected}")
        return first, warm, min(seconds for seconds, _ in runs)

    def points(self, table: str, path: Path) -> tuple[float, float, float]:
        """The peer reads the whole raster on all cores: `sample` would take far longer."""
        value = "RS_Value(t.rast, z.geometry) AS value"
        first, warm, ours = self.ask(f"SELECT z.id, {value} {JOIN.format(table)}")
        x, y = shapely.get_coordinates(gpd.read_parquet(path).geometry).T

        def sample() -> Any:
            with rasterio.open(self.raster, num_threads="all_cpus") as file:
                columns, rows = ~file.transform * (x, y)
                values = file.read(1)[rows.astype(int), columns.astype(int)]
                return np.where(values == file.nodata, np.nan, values)

        runs = [timed(sample) for _ in range(self.repeats)]
        found = np.full(len(x), np.nan)
        found[ours["id"].to_numpy()] = ours["value"].to_numpy()
        if not np.array_equal(found, runs[0][1], equal_nan=True):
            raise SystemExit("the values at the points differ from rasterio's")
        return first, warm, statistics.median(seconds for seconds, _ in runs)


def agrees(row: dict[str, Any], expected: dict[str, Any]) -> bool:
    summary = row["c0"]
    ours = [summary["count"], summary["mean"] if summary["count"] else np.nan]
    theirs = [expected["count"], expected["mean"]]
    shares = {own["value"]: own["count"] / summary["count"] for own in row.get("c1", [])}
    classes = dict(zip(expected.get("unique", []), expected.get("frac", []), strict=True))
    return np.allclose(ours, theirs, rtol=1e-6, atol=0, equal_nan=True) and all(
        abs(shares.get(value, 0) - classes.get(value, 0)) < 1e-6 for value in shares | classes
    )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.rasters", description=__doc__)
    add = parser.add_argument
    add("--quadlake", type=Path, default="target/release/quadlake", help="the binary")
    add("--raster", type=Path, required=True, help="a GeoTIFF to repeat; one of bytes has classes")
    add("--zone", type=Path, required=True, help="SpatialBench's zone.parquet")
    add("--data", type=Path, default="target/benchmarks", help="keeps the generated files")
    add("--side", type=int, default=20_000, help="the columns and rows of the raster")
    add("--repeats", type=int, default=3, help="runs, of which the median counts")
    add("--cases", nargs="*", choices=["communes", "regions", "points"])
    given = parser.parse_args()
    folder = given.data.absolute() / "rasters"
    write = partial(inputs.write_raster, pattern=given.raster, side=given.side)
    raster = made(folder / f"{given.raster.stem}-{given.side}.tif", write)
    zones = partial(inputs.write_zones, zone_file=given.zone)
    cases = {
        "communes": (partial(zones, kind="locality"), Race.zones),
        "regions": (partial(zones, kind="region", largest=13), Race.zones),
        "points": (partial(inputs.write_points, count=1_000_000), Race.points),
    }
    paths = {name: made(folder / f"{name}.parquet", case[0]) for name, case in cases.items()}
    with rasterio.open(raster) as file:
        has_classes = file.dtypes[0] == "uint8"

    # The peers may keep all decoded blocks.
    with rasterio.Env(GDAL_CACHEMAX=4 << 30), serving(given.quadlake.absolute(), folder) as server:
        race = Race(server, raster, has_classes, given.repeats)
        tiles = race.load("tiles", raster)
        print(f"The raster of {raster.stat().st_size / 1e6:.1f} MB loads in {tiles:.2f} s.")
        print(server.run("describe", "tiles").splitlines()[0])
        print("| case | loads s | first query s | query s | peer s | query | loads and query |")
        print("| --- " * 7 + "|")
        for name in cases if given.cases is None else given.cases:
            loads = tiles + race.load(name, paths[name])
            first, warm, peer = cases[name][1](race, name, paths[name])
            times = " | ".join(f"{seconds:.2f}" for seconds in (loads, first, warm, peer))
            print(f"| {name} | {times} | {peer / warm:.1f}x | {peer / (loads + first):.1f}x |")


if __name__ == "__main__":
    main()
