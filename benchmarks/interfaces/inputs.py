"""Seeded inputs of any size: clustered points, zones among them, OpenStreetMap XML and a raster."""

from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import pyarrow as pa
import rasterio
import shapely
from rasterio.transform import from_bounds

LAND = (0.0, 44.0, 8.0, 50.0)
TOWNS = 50
PIXELS_PER_ROW = 16


@dataclass(frozen=True)
class Source:
    """The same rows in a file and in memory."""

    path: Path
    rows: pa.Table


class Inputs:
    def __init__(self, folder: Path, rows: int, seed: int, runs: int) -> None:
        self.folder, self.rng = folder, np.random.default_rng([seed, rows])
        self.towns = self.rng.uniform(LAND[:2], LAND[2:], (TOWNS, 2))
        self.places = self._points("places", np.arange(rows))
        few = max(rows // 100, 1)
        self.added = self._points("added", rows + np.arange(few))
        self.changed = self._points("changed", self.rng.choice(rows, few, replace=False))
        radius = 0.2 / np.sqrt(max(few / TOWNS, 1))
        circles = shapely.buffer(shapely.points(self._positions(max(few, 10))), radius)
        self.zones = self._source("zones", np.arange(len(circles)), circles)
        # Each has a row at its centre.
        centres = shapely.from_wkb(self.places.rows["geometry"][:runs].to_pylist())
        self.boxes: list[list[float]] = shapely.bounds(shapely.buffer(centres, 0.05)).tolist()
        self.osm = self._osm(rows)
        self.raster = self._raster(round((rows * PIXELS_PER_ROW) ** 0.5))

    def _positions(self, count: int) -> np.ndarray:
        positions: np.ndarray = self.rng.normal(self.rng.choice(self.towns, count), 0.2)
        return positions

    def _points(self, name: str, ids: np.ndarray) -> Source:
        return self._source(name, ids, shapely.points(self._positions(len(ids))))

    def _source(self, name: str, ids: np.ndarray, shapes: np.ndarray) -> Source:
        kinds = self.rng.choice(["house", "shop", "school", "farm"], len(ids))
        columns = {"id": ids, "kind": kinds, "height": self.rng.gamma(3, 2, len(ids)).round(2)}
        frame = gpd.GeoDataFrame(columns, geometry=shapes, crs="EPSG:4326")
        path = self.folder / f"{name}.parquet"
        frame.to_parquet(path)
        return Source(path, pa.table(frame.to_arrow(index=False)))

    def _osm(self, nodes: int) -> Path:
        """Square buildings."""
        square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * 1e-4
        corners = (self._positions(nodes // 4)[:, None] + square).reshape(-1, 2)
        path = self.folder / "buildings.osm"
        with path.open("w") as file:
            file.write('<osm version="0.6">\n')
            for node, (x, y) in enumerate(corners.tolist(), 1):
                file.write(f'<node id="{node}" lon="{x:.7f}" lat="{y:.7f}"/>\n')
            for way in range(nodes // 4):
                ring = "".join(f'<nd ref="{4 * way + corner}"/>' for corner in (1, 2, 3, 4, 1))
                file.write(f'<way id="{way + 1}">{ring}<tag k="building" v="yes"/></way>\n')
            file.write("</osm>\n")
        return path

    def _raster(self, side: int) -> Path:
        path = self.folder / "cover.tif"
        place = {"crs": "EPSG:4326", "transform": from_bounds(*LAND, side, side)}
        with rasterio.open(path, "w", "GTiff", side, side, 1, dtype="uint8", **place) as file:
            file.write(self.rng.integers(1, 9, (side, side), np.uint8), 1)
        return path
