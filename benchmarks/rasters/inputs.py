"""A large raster over France, and the zones and points to ask it about."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pyarrow.parquet as pq
import rasterio
import shapely
from rasterio.transform import from_bounds
from rasterio.windows import Window

# Not round: where a vertex lies exactly on the edge of a pixel, exactextract can lose that pixel.
FRANCE = (-5.200141421356, 41.299826794919, 9.600223606798, 51.100264575131)
BLOCK = 512


def write_raster(path: Path, pattern: Path, side: int) -> None:
    """The first band of `pattern`, repeated to `side` by `side` pixels."""
    with rasterio.open(pattern) as file:
        pixels, nodata = file.read(1), file.nodata
    place = {"crs": "EPSG:4326", "transform": from_bounds(*FRANCE, side, side)}
    layout = {"tiled": True, "blockxsize": BLOCK, "blockysize": BLOCK, "compress": "deflate"}
    band = {"count": 1, "dtype": pixels.dtype, "nodata": nodata}
    with rasterio.open(path, "w", "GTiff", side, side, **place, **layout, **band) as file:
        for first in range(0, side, BLOCK):
            rows = np.arange(first, min(first + BLOCK, side))
            strip = pixels.take(rows, 0, mode="wrap").take(np.arange(side), 1, mode="wrap")
            file.write(strip, 1, window=Window(0, first, side, len(rows)))


def write_zones(path: Path, zone_file: Path, kind: str, largest: int | None = None) -> None:
    """The French zones of one kind, in the order of their file."""
    wanted = [("z_country", "=", "FR"), ("z_subtype", "=", kind)]
    wkb = pq.read_table(zone_file, columns=["z_boundary"], filters=wanted)["z_boundary"]
    shapes = shapely.from_wkb(wkb.to_numpy(zero_copy_only=False))
    shapes = shapes[shapely.covers(shapely.box(*FRANCE), shapely.envelope(shapes))]
    write_shapes(path, shapes[np.sort(np.argsort(-shapely.area(shapes))[:largest])])


def write_points(path: Path, count: int) -> None:
    places = np.random.default_rng(1).uniform(FRANCE[:2], FRANCE[2:], (count, 2))
    write_shapes(path, shapely.points(places))


def write_shapes(path: Path, shapes: gpd.GeoSeries) -> None:
    ids = {"id": np.arange(len(shapes))}
    gpd.GeoDataFrame(ids, geometry=shapes, crs="EPSG:4326").to_parquet(path)
