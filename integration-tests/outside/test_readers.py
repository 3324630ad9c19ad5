"""Other tools open the files that Quadlake writes, and find the same geometry and CRS."""

import json
from collections.abc import Callable
from pathlib import Path

import duckdb
import geopandas as gpd
import pyarrow as pa
import pyarrow.parquet as pq
import pyproj
import pytest
import sedonadb
import shapely
from conftest import Lake
from duckdb_extensions import import_extension

SHAPES = [
    "POINT (1.5 2.25)",
    "LINESTRING Z (0 0 1, 3 4 2)",
    "POLYGON ((0 0, 9 0, 0 9, 0 0), (1 1, 2 1, 1 2, 1 1))",
    "MULTIPOLYGON (((20 20, 21 20, 20 21, 20 20)))",
    "GEOMETRYCOLLECTION (POINT (5 5), LINESTRING (5 5, 6 6))",
    "POLYGON EMPTY",
    None,
]
CUSTOM = [
    "+proj=tmerc +lon_0=11.5 +k=0.9995 +x_0=1000 +datum=WGS84",
    "+proj=lcc +lat_0=40 +lon_0=-73 +lat_1=41 +lat_2=42 +x_0=300 +y_0=20 +datum=NAD83",
    "+proj=aea +lat_0=34 +lon_0=-120 +lat_1=43 +lat_2=48 +x_0=600 +y_0=20 +datum=WGS84",
    "+proj=laea +lat_0=50 +lon_0=3 +x_0=5 +y_0=7 +datum=WGS84",
]
CRSS = ["EPSG:4326", "EPSG:2263", "EPSG:27572", None]
CASES = [(crs, "2.0") for crs in CRSS + CUSTOM] + [(crs, "1.1") for crs in CRSS]

Written = tuple[Path, pyproj.CRS | None]


@pytest.fixture(scope="module", params=CASES, ids=str)
def written(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Written:
    """A data file made from plain WKT, so that all its metadata is Quadlake's, and its CRS."""
    crs, version = request.param
    folder = tmp_path_factory.mktemp("readers")
    pq.write_table(pa.table({"n": range(len(SHAPES)), "geometry": SHAPES}), folder / "in.parquet")
    lake = Lake(folder / "warehouse")
    flags = ["--geometry", "geometry", "--geoparquet", version, *(["--crs", crs] if crs else [])]
    lake.run("ingest", "t", folder / "in.parquet", *flags)
    (file,) = lake.warehouse.glob("t/**/*.parquet")
    return file, pyproj.CRS(crs) if crs else None


def assert_same(shapes: list[shapely.Geometry | None], crs: object, written: Written) -> None:
    assert [shape.wkt if shape is not None else None for shape in shapes] == SHAPES
    if written[1] is None:
        assert not crs
    else:
        assert pyproj.CRS(crs).equals(written[1], ignore_axis_order=True)


def test_geopandas(written: Written) -> None:
    frame = gpd.read_parquet(written[0]).sort_values("n")
    assert_same(list(frame.geometry), frame.crs, written)


def test_geopandas_filters_by_the_covering(written: Written) -> None:
    assert list(gpd.read_parquet(written[0], bbox=(19, 19, 30, 30))["n"]) == [3]


def test_gdal(written: Written, gdal: Callable[..., str]) -> None:
    (layer,) = json.loads(gdal("ogrinfo", "-json", "-features", written[0]))["layers"]
    assert [field["name"] for field in layer["fields"]] == ["n"]
    features = sorted(layer["features"], key=lambda feature: feature["properties"]["n"])
    shapes = [f["geometry"] and shapely.geometry.shape(f["geometry"]) for f in features]
    system = layer["geometryFields"][0]["coordinateSystem"]
    assert_same(shapes, system and system["wkt"], written)


def test_duckdb(written: Written) -> None:
    connection = duckdb.connect()
    import_extension("spatial", con=connection)
    connection.load_extension("spatial")
    query = "SELECT ST_AsWKB(geometry), ST_CRS(geometry) FROM read_parquet(?) ORDER BY n"
    rows = connection.execute(query, [str(written[0])]).fetchall()
    assert_same([shapely.from_wkb(row[0]) for row in rows], rows[0][1], written)


def test_sedonadb(written: Written) -> None:
    frame = sedonadb.connect().read_parquet(str(written[0])).to_pandas().sort_values("n")
    # SedonaDB takes a null CRS for CRS84, in GeoPandas' files too.
    assert_same(list(frame.geometry), written[1] and frame.crs, written)
