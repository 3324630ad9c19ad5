"""The shapes that functions are timed on, each kind in tables of rising size."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

from benchmarks.model import Table

GEOMETRY = ("g", "h", "l", "p")
TEXT = ("wkt", "json")


@dataclass(frozen=True)
class Kind:
    name: str
    vertices: int
    rows: tuple[int, ...]
    """Of each table. The largest has no text columns."""

    def table(self, rows: int, folder: Path) -> Table:
        name = f"{self.name}_{rows}"
        return Table(name, folder / f"{name}.parquet", GEOMETRY)

    def write(self, rows: int, path: Path) -> None:
        """Points, or islands about 0.02 degrees across whose coasts are ragged at every scale."""
        rng = np.random.default_rng(self.vertices)
        centres = rng.uniform((-1, 43), (7, 49), (rows, 1, 2))
        angles = np.linspace(0, 2 * np.pi, self.vertices, endpoint=False)
        waves = sum(
            np.sin(3**n * angles + rng.uniform(0, 6, (rows, 1))) * 0.45**n for n in range(1, 7)
        )
        radii = np.asarray(0.01 + 0.005 * waves)
        rings = centres + radii[:, :, None] * np.c_[np.cos(angles), np.sin(angles)]
        g = shapely.points(rings[:, 0]) if self.vertices == 1 else shapely.polygons(rings)
        near = centres[:, 0] + rng.normal(0, 0.01, (rows, 2))
        others = shapely.transform(g, lambda xy: xy + (0.011, 0.007))
        outlines = g if self.vertices == 1 else shapely.boundary(g)
        shapes = map(shapely.to_wkb, (g, others, outlines, shapely.points(near)))
        columns = dict(zip(GEOMETRY, shapes, strict=True))
        columns |= {"wkb": columns["g"], "x": near[:, 0], "y": near[:, 1]}
        if rows < self.rows[-1]:
            columns |= dict(zip(TEXT, (shapely.to_wkt(g, -1), shapely.to_geojson(g)), strict=True))
        pq.write_table(pa.table(columns), path, row_group_size=rows // 4, use_dictionary=False)


KINDS = (
    Kind("points", 1, tuple(4**n for n in range(6, 11))),
    Kind("small", 12, tuple(4**n for n in range(4, 10))),
    Kind("large", 2_000, tuple(4**n for n in range(1, 6))),
)
