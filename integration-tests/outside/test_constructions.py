"""Dissolves and covers against GEOS, where PostGIS is no guide or too slow."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pyproj
import pytest
import shapely
from spatial import Database, connect


@pytest.fixture(scope="module")
def database(module_lake: Any) -> Iterator[Database]:
    with module_lake.serve() as address, connect(address) as database:
        yield database


@pytest.mark.skipif("QUADLAKE_TEST_DATA" not in os.environ, reason="needs the public test data")
@pytest.mark.parametrize("country", ["BS", "BE"])
def test_a_dissolved_country_is_valid(database: Database, country: str) -> None:
    """In the Bahamas, vertices that are in line in decimals make edges cross at tiny angles."""
    path = Path(os.environ["QUADLAKE_TEST_DATA"]) / "spatialbench/zone.parquet"
    zones = pq.read_table(path, columns=["z_boundary"], filters=pc.field("z_country") == country)
    database.load(country.lower(), g=zones[0].to_pylist())
    [(dissolved,)] = database.rows(f"SELECT ST_Union(g) FROM {country}")
    ours, theirs = shapely.from_wkb(dissolved), shapely.union_all(shapely.from_wkb(zones[0]))
    assert shapely.is_valid_reason(ours) == "Valid Geometry"
    assert ours.symmetric_difference(theirs).area < 1e-12


@pytest.mark.parametrize("centre", [(180, 10), (20, 90)])
def test_geographies_cover_as_their_gnomonic_maps_do(database: Database, centre: Any) -> None:
    """That map makes great circles straight."""
    rng = np.random.default_rng(1)

    def hull(size: float) -> Any:
        points = rng.uniform(-size, size, (6, 2)) + rng.uniform(-0.3, 0.3, 2)
        return shapely.convex_hull(shapely.multipoints(points))

    outer, inner = [], []
    for _ in range(60):
        area, hole, other = hull(1.5), hull(0.15), hull(0.3)
        holed = area.difference(hole) if area.contains(hole) else area
        for shape in (other, other.boundary, hole, hole.boundary, area, holed, area.boundary):
            outer += [holed, holed.boundary]
            inner += [shape, shape]
    gnomonic = pyproj.Proj(proj="gnom", R=1, lon_0=centre[0], lat_0=centre[1])

    def on_globe(shapes: list[Any]) -> Any:
        return shapely.to_wkb(
            shapely.transform(shapes, lambda xy: np.c_[gnomonic(*xy.T, inverse=True)])
        )

    table = f"pairs{centre[0]}"
    database.load(table, a=on_globe(outer), b=on_globe(inner))
    found = database.rows(f"SELECT ST_Covers(a::geography, b::geography) FROM {table} ORDER BY id")
    expected = shapely.covers(outer, inner)
    assert 200 < expected.sum() < 600
    assert [covers for (covers,) in found] == expected.tolist()
