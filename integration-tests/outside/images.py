"""GeoTIFFs that GDAL writes and reads, and Quadlake's answers about them."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import rasterio
from conftest import Lake
from numpy.typing import NDArray
from rasterio.transform import Affine

NORTH_UP = Affine(30, 0, 500_000, 0, -30, 4_100_000)


def hills(dtype: str, bands: int = 1, height: int = 70, width: int = 90) -> NDArray[Any]:
    """Smooth values with some noise, from 1 to 120."""
    band, row, column = np.mgrid[:bands, :height, :width]
    noise = np.random.default_rng(1).random(band.shape)
    return (60 + 50 * np.sin(row / 9 + band) * np.cos(column / 13) + 9 * noise).astype(dtype)


def write(path: Path, pixels: NDArray[Any], **options: Any) -> Path:
    count, height, width = pixels.shape
    size = {"count": count, "height": height, "width": width, "dtype": pixels.dtype}
    place = {"driver": "GTiff", "crs": "EPSG:32612", "transform": NORTH_UP}
    with rasterio.open(path, "w", **(size | place | options)) as file:
        file.write(pixels)
    return path


class Remote(Lake):
    """The commands of a client, whose `warehouse` is only a place for its files."""

    def __init__(self, lake: Lake, server: str) -> None:
        super().__init__(lake.warehouse)
        self.server = server

    def command(self, *args: str | Path) -> list[str | Path]:
        return [os.environ["QUADLAKE_BIN"], "--server", self.server, *args]


def rows(lake: Lake, sql: str) -> list[dict[str, Any]]:
    return list(json.loads(lake.run("sql", "--format", "json", sql)))


def refusal(lake: Lake, *args: str | Path) -> str:
    done = subprocess.run(lake.command(*args), capture_output=True, text=True, check=False)
    assert done.returncode == 1, done.stderr
    return done.stderr


def exported(lake: Lake, sql: str) -> Path:
    target = lake.warehouse.with_name("exported.tif")
    lake.run("sql", sql, "--output", target)
    return target


def round_trip(lake: Lake, source: Path, *flags: str) -> Path:
    lake.run("ingest", "t", source, "--mode", "replace", *flags)
    return exported(lake, "SELECT * FROM t")


def without_datum_name(crs: Any) -> str:
    """What a CRS does, since GDAL makes up names for a datum that has no code."""
    terms = pyproj.CRS(crs).to_proj4().replace("+towgs84=0,0,0,0,0,0,0", "").split()
    return " ".join(terms)


def assert_same_image(found: Path, expected: Path, tolerance: float = 0) -> None:
    with rasterio.open(found) as ours, rasterio.open(expected) as theirs:
        for name in ("shape", "dtypes", "transform", "scales", "offsets"):
            assert getattr(ours, name) == getattr(theirs, name), (expected, name)
        assert str(ours.nodatavals) == str(theirs.nodatavals), expected
        assert ours.crs == theirs.crs or (
            without_datum_name(ours.crs) == without_datum_name(theirs.crs)
        ), expected
        a, b = (np.ma.masked_invalid(file.read(masked=True)) for file in (ours, theirs))
        assert np.array_equal(np.ma.getmaskarray(a), np.ma.getmaskarray(b)), expected
        a, b = a.compressed(), b.compressed()
        if tolerance:
            assert np.abs(a.astype(float) - b).max() <= tolerance, expected
        else:
            assert np.array_equal(a, b), expected
