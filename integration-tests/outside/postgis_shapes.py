"""The shapes that Quadlake and PostGIS are both asked about. All fit longitude and latitude."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq
import shapely

SEED = 6

CHOSEN = """
POINT EMPTY
LINESTRING EMPTY
POLYGON EMPTY
MULTIPOLYGON EMPTY
GEOMETRYCOLLECTION EMPTY
POINT (1 1)
POINT Z (4 2 7)
POINT M (0 0 5)
POINT ZM (1 2 3 4)
MULTIPOINT (1 1, 9 9, 4 4, 1 1)
MULTIPOINT Z (0 0 1, 3 1 2)
LINESTRING (-1 1, 5 1)
LINESTRING (0 0, 4 4, 4 0, 0 4)
LINESTRING (0 0, 3 0, 3 0, 3 3, 0 0)
LINESTRING Z (4 0 1, 4 4 2, 6 6 3)
LINESTRING M (0 5 0, 3 5 4, 3 8 10)
LINESTRING ZM (0 0 1 5, 4 0 2 6, 4 3 3 9)
LINESTRING (2 2, 2 2)
MULTILINESTRING ((0 0, 2 2), (0 3, 3 0))
MULTILINESTRING ((0 0, 2 0), (2 3, 2 0), (2 3, 5 5))
POLYGON ((0 0, 4 0, 4 4, 0 4, 0 0))
POLYGON ((4 0, 4 4, 8 4, 8 0, 4 0))
POLYGON Z ((1 1 1, 6 1 2, 1 7 3, 1 1 1))
POLYGON ((-2 -2, 6 -2, 6 6, -2 6, -2 -2), (0 0, 0 4, 4 4, 4 0, 0 0))
POLYGON ((0 0, 9 0, 9 9, 0 9, 0 0), (0 4, 3 3, 3 5, 0 4), (5 5, 6 7, 7 5, 5 5))
MULTIPOLYGON (((0.1 0.3, 3.7 0.9, 1.3 3.1, 0.1 0.3)), ((4 4, 7 5, 5 7, 4 4)))
MULTIPOLYGON (((0 0, 2 0, 2 2, 0 0)))
GEOMETRYCOLLECTION (POINT (9 8), LINESTRING (5 0, 7 3), POLYGON ((0 0, 4 0, 0 3, 0 0)))
GEOMETRYCOLLECTION (MULTIPOINT (1 2, 3 4), GEOMETRYCOLLECTION (POINT (7 7)))
POLYGON ((0 0, 2 2, 2 0, 0 2, 0 0))
POLYGON ((0 0, 2 0, 3 0, 2 0, 2 2, 0 0))
POLYGON ((0 0, 6 0, 0 6, 0 0), (5 5, 6 5, 6 6, 5 5))
POLYGON ((0 0, 4 0, 4 4, 0 4, 0 0), (0 2, 2 1, 4 2, 2 3, 0 2))
MULTIPOLYGON (((0 0, 2 0, 2 2, 0 2, 0 0)), ((1 1, 3 1, 3 3, 1 3, 1 1)))
MULTIPOLYGON (((0 0, 2 0, 2 2, 0 2, 0 0)), ((2 0, 3 0, 3 2, 2 2, 2 0)))
"""

# Across the antimeridian, and around and beside the poles.
REMOTE = """
POINT (179.9 -17)
POINT (-179.9 -17.1)
POINT (10 89.9)
POINT (-170 89.8)
POINT (33 -88)
LINESTRING (178 -18, -178 -16.5)
LINESTRING (-60 70, 100 72)
POLYGON ((179 -19, -179 -19, -179 -15, 179 -15, 179 -19))
POLYGON ((0 80, 120 80, -120 80, 0 80))
POLYGON ((5 -80, 125 -81, -115 -82, 5 -80))
"""


def from_text(lines: str) -> list[Any]:
    return list(shapely.from_wkt(lines.strip().splitlines()))


def generated() -> list[Any]:
    """Shapes on a coarse grid, which touch in every way, and shapes in general position."""
    rng = np.random.default_rng(SEED)

    def star(count: int) -> Any:
        angles = (np.arange(count) + rng.uniform(0, 0.9, count)) * 2 * np.pi / count
        radii = rng.uniform(1, 3, (count, 1))
        return shapely.Polygon(rng.uniform(2, 7, 2) + radii * np.c_[np.cos(angles), np.sin(angles)])

    shapes = []
    for count in (5, 9, 30, 300):
        walk = rng.uniform(2, 7, 2) + rng.normal(0, 2 / count**0.5, (count, 2)).cumsum(axis=0)
        shapes += [
            shapely.Point(rng.uniform(0, 9, 2)),
            shapely.MultiPoint(rng.uniform(0, 9, (count % 11, 2))),
            shapely.LineString(walk),
            shapely.LineString(rng.integers(0, 5, (4, 2)) * 2),
            star(count),
            star(count).symmetric_difference(star(7).buffer(-0.3, 1)).buffer(-0.01, 1),
            shapely.Polygon(rng.integers(0, 5, (5, 2)) * 2),
            shapely.Polygon(rng.uniform(0, 9, (7, 2))),
        ]
    return shapes


def real(test_data: Path) -> list[Any]:
    """The boundaries around one place, which share edges with one another."""
    zones = pq.read_table(test_data / "spatialbench/zone.parquet", columns=["z_boundary"])
    shapes = shapely.from_wkb(zones[0].to_numpy())
    near = shapely.intersects(shapes, shapely.box(4.80, 45.72, 4.90, 45.78))
    return list(shapes[near & (shapely.get_num_coordinates(shapes) < 3000)][:12])
