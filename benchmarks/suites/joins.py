"""Joins that SpatialBench lacks. The shapes are laid over France, where the zones are densest."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

from benchmarks.data import Data, made
from benchmarks.model import Case, Query, Request, Table

ENGINES = ("quadlake", "sedonadb", "duckdb-parquet", "duckdb-native", "postgis")
FRANCE = (-1.0, 43.5, 7.0, 49.5)
GIANT_VERTICES = 1_000_000
ZONES = "SELECT COUNT(*), SUM(z.z_zonekey) FROM zone z JOIN"
PAIRS = "SELECT COUNT(*), SUM(a.id + b.id) FROM"
QUERIES = {
    "zones_zones": f"{ZONES} zone y ON ST_Intersects(z.z_boundary, y.z_boundary) "
    "AND z.z_zonekey < y.z_zonekey",
    "footprints_zones": f"{ZONES} parcels p ON ST_Intersects(z.z_boundary, p.geometry)",
    "lines_zones": f"{ZONES} roads r ON ST_Intersects(z.z_boundary, r.geometry)",
    "points_by_distance": f"{PAIRS} homes a JOIN shops b "
    "ON ST_DWithin(a.geometry, b.geometry, 0.0004)",
    "giant_polygons": f"{PAIRS} giants a JOIN homes b ON ST_Contains(a.geometry, b.geometry)",
    "attribute_filter": f"{ZONES} parcels p ON ST_Intersects(z.z_boundary, p.geometry) "
    "WHERE p.kind = 'Hospital' AND p.height > 8",
    "hundred_zones": f"{ZONES} pins p ON ST_Contains(z.z_boundary, p.geometry)",
    "hundred_hundred": f"{PAIRS} plots a JOIN pins b ON ST_Contains(a.geometry, b.geometry)",
}


def cases(data: Data, repeats: int) -> list[Case]:
    tables = [data.zone()]
    for name, make in MAKERS.items():
        write = partial(_write, make, data.footprints())
        path = made(data.derived(f"{name}.parquet"), write)
        tables.append(Table(name, path, ("geometry",), bounds=FRANCE, peer_row_group_rows=16_384))
    found = []
    for name, sql in QUERIES.items():
        used = [table for table in tables if re.search(rf"\b{table.name}\b", sql)]
        requests: list[Request] = [Query(name, sql)] * (repeats + 1)
        found.append(Case("joins", name, ENGINES, used, requests))
    return found


def _write(make: Callable[[Table], pa.Table], footprints: Table, path: Any) -> None:
    pq.write_table(make(footprints), path, row_group_size=65_536)


def _table(shapes: Any, **columns: Any) -> pa.Table:
    geometry = pa.array(shapely.to_wkb(shapes), pa.binary())
    return pa.table({"id": np.arange(len(shapes)), **columns, "geometry": geometry})


def _moved(footprints: Table, rows: slice) -> Any:
    """Some of the footprints, stretched over France."""
    wkb = pq.ParquetFile(footprints.path).read(["geometry"])[0][rows].to_pylist()
    source, target = np.reshape(footprints.bounds, (2, 2)), np.reshape(FRANCE, (2, 2))
    stretch = (target[1] - target[0]) / (source[1] - source[0])
    return shapely.transform(
        shapely.from_wkb(wkb), lambda xy: (xy - source[0]) * stretch + target[0]
    )


def _parcels(footprints: Table) -> pa.Table:
    kind, height = pq.ParquetFile(footprints.path).read(["use", "height"]).columns
    return _table(_moved(footprints, slice(None)), kind=kind, height=height)


def _centres(rows: slice, footprints: Table) -> pa.Table:
    return _table(shapely.centroid(_moved(footprints, rows)))


def _roads(footprints: Table) -> pa.Table:
    starts = shapely.bounds(_moved(footprints, slice(None, None, 16)))[:, None, :2]
    steps = np.random.default_rng(1).normal(0, 0.004, (len(starts), 10, 2))
    return _table(shapely.linestrings(starts + steps.cumsum(axis=1)))


def _giants(_: Table) -> pa.Table:
    """Three islands whose coasts are ragged at every scale."""
    rng = np.random.default_rng(2)
    angle = np.linspace(0, 2 * np.pi, GIANT_VERTICES, endpoint=False)
    islands = []
    for x, y in ((1, 45.5), (5, 45.5), (3, 47.8)):
        waves = [np.sin(3**n * angle + rng.uniform(0, 6)) * 0.3 * 0.45**n for n in range(1, 11)]
        radius = 1.6 + np.sum(waves, axis=0)
        islands.append(
            shapely.polygons(np.c_[x + radius * np.cos(angle), y + radius * np.sin(angle)])
        )
    return _table(islands)


def _plots(footprints: Table) -> pa.Table:
    return _table(shapely.buffer(shapely.centroid(_moved(footprints, slice(100, 200))), 0.5))


MAKERS: dict[str, Callable[[Table], pa.Table]] = {
    "parcels": _parcels,
    "roads": _roads,
    "homes": partial(_centres, slice(0, None, 4)),
    "shops": partial(_centres, slice(1, None, 4)),
    "giants": _giants,
    "pins": partial(_centres, slice(100)),
    "plots": _plots,
}
