"""Building-like polygons, clustered in towns of very different sizes, in random order."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyproj
import shapely

from benchmarks.model import Table

EPSG = 2193
LAND = (1.1e6, 4.75e6), (2.1e6, 6.2e6)
TOWN_COUNT = 4000
CHUNK_ROWS = 1 << 19
# A rectangle, an L and a U, as complex numbers in the unit square.
FLOOR_PLANS = (
    np.array([0, 1, 1 + 1j, 1j, 0]),
    np.array([0, 1, 1 + 0.4j, 0.6 + 0.4j, 0.6 + 1j, 1j, 0]),
    np.array([0, 1, 1 + 1j, 0.75 + 1j, 0.75 + 0.5j, 0.25 + 0.5j, 0.25 + 1j, 1j, 0]),
)


def table(path: Path) -> Table:
    """Describes a GeoParquet file that has the columns that `write` gives it."""
    column = json.loads(pq.read_schema(path).metadata[b"geo"])["columns"]["geometry"]
    epsg = pyproj.CRS.from_json_dict(column["crs"]).to_epsg()
    return Table("footprints", path, ("geometry",), epsg, tuple(column["bbox"]), 16_384)


def write(path: Path, rows: int) -> None:
    rng = np.random.default_rng(2193)
    towns = rng.uniform(*LAND, (TOWN_COUNT, 2)) @ [1, 1j]
    sizes = (1 + rng.pareto(0.9, TOWN_COUNT)).clip(max=3000)
    shares = sizes / sizes.sum()
    spreads = 25 * np.sqrt(shares * rows)

    def chunk(first: int) -> pa.Table:
        count = min(CHUNK_ROWS, rows - first)
        town = rng.choice(TOWN_COUNT, count, p=shares)
        corner = towns[town] + (rng.normal(size=(count, 2)).clip(-6, 6) @ [1, 1j]) * spreads[town]
        plan = rng.integers(len(FLOOR_PLANS), size=count)
        shapes = np.empty(count, object)
        for number, outline in enumerate(FLOOR_PLANS):
            (at,) = np.nonzero(plan == number)
            width, depth, turn = rng.uniform((5, 5, 0), (20, 15, np.pi), (len(at), 3)).T[..., None]
            ring = (outline.real * width + 1j * outline.imag * depth) * np.exp(1j * turn)
            ring += corner[at, None]
            shapes[at] = shapely.polygons(np.dstack([ring.real, ring.imag]).round(3))
        uses = rng.choice(
            ["Unknown", "School", "Shop", "Hospital"], count, p=[0.9, 0.05, 0.03, 0.02]
        )
        return pa.table(
            {
                "building_id": np.arange(first, first + count),
                "use": uses,
                "suburb": np.char.add("Suburb ", town.astype(str)),
                "height": rng.gamma(3, 2, count).round(2),
                "captured": (np.datetime64("2015-01-01") + town % 2500).astype("datetime64[us]"),
                "geometry": pa.array(shapely.to_wkb(shapes), pa.binary()),
            }
        )

    margin = 6 * float(spreads.max()) + 25
    column = {
        "encoding": "WKB",
        "geometry_types": ["Polygon"],
        "crs": pyproj.CRS.from_epsg(EPSG).to_json_dict(),
        "bbox": [low - margin for low in LAND[0]] + [high + margin for high in LAND[1]],
    }
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}
    head = chunk(0)
    with pq.ParquetWriter(path, head.schema.with_metadata({"geo": json.dumps(geo)})) as writer:
        writer.write_table(head, 65_536)
        for first in range(CHUNK_ROWS, rows, CHUNK_ROWS):
            writer.write_table(chunk(first), 65_536)
