"""Boxes centred on buildings, each asked once: alone, and by many clients under a join."""

import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import shapely

from benchmarks.data import Data, made
from benchmarks.model import Case, Crowd, Query, Rows, Table, Window

ENGINES = (
    "quadlake",
    "quadlake-ticket",
    "sedonadb",
    "duckdb-parquet",
    "duckdb-native",
    "postgis",
)
CLIENTS = 16
# The side in metres, and the number of windows.
SIZES = {"20m": (20, 201), "800m": (800, 201), "120km": (120_000, 51), "crowd": (800, CLIENTS * 30)}
JOIN = Query(
    "self_join",
    "SELECT COUNT(*) FROM footprints a JOIN footprints b ON ST_Intersects(a.geometry, b.geometry)",
)


def cases(data: Data) -> list[Case]:
    found = []
    for name in ("20m", "800m", "120km"):
        windows, digests = windows_of(data, name)
        expected = [[digest] for digest in digests]
        tables = [data.footprints()]
        found.append(Case("windows", name, (*ENGINES, "gdal"), tables, [*windows], expected))
    return found


def crowd_cases(data: Data) -> list[Case]:
    windows, digests = windows_of(data, "crowd")
    request = Crowd(windows, CLIENTS, JOIN)
    return [Case("crowd", "800m_under_join", ENGINES, [data.footprints()], [request], [digests])]


def windows_of(data: Data, size: str) -> tuple[list[Window], Rows]:
    table = data.footprints()
    path = made(data.derived("windows.json"), lambda to: _write_windows(table, to))
    entries = json.loads(path.read_text())[size]
    return [Window(table, tuple(box)) for box, _ in entries], [tuple(row) for _, row in entries]


def _write_windows(table: Table, path: Path) -> None:
    """Picks the windows, and answers them with GEOS."""
    source = pq.ParquetFile(table.path)
    rng = np.random.default_rng(20)
    columns = ["building_id", "geometry"]
    # The rows are in random order, so the first ones are a fair sample.
    sample = next(source.iter_batches(columns=columns))["geometry"].to_pylist()
    boxes = []
    for side, count in SIZES.values():
        chosen = shapely.from_wkb([sample[row] for row in rng.choice(len(sample), count, False)])
        centres = shapely.get_coordinates(shapely.centroid(chosen))
        boxes += np.hstack([centres - side / 2, centres + side / 2]).round(2).tolist()
    shapes = shapely.box(*np.array(boxes).T)
    digests = np.zeros((len(boxes), 2), np.int64)
    for batch in source.iter_batches(1 << 19, columns=columns):
        tree = shapely.STRtree(shapely.from_wkb(batch["geometry"].to_pylist()))
        window, row = tree.query(shapes, "intersects")
        np.add.at(digests[:, 0], window, 1)
        np.add.at(digests[:, 1], window, batch["building_id"].to_numpy()[row])
    entries = iter(zip(boxes, digests.tolist(), strict=True))
    by_size = {name: [next(entries) for _ in range(count)] for name, (_, count) in SIZES.items()}
    path.write_text(json.dumps(by_size))
