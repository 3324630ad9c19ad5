"""Quadlake and GDAL find the same features in public files, and in each other's."""

import json
from collections.abc import Callable
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pyproj
import pytest
import shapely
from conftest import Lake
from programs import SeaweedS3

Gdal = Callable[..., str]

SHAPES = [
    "POINT (1.5 2.25)",
    "POLYGON ((0 0, 9 0, 0 9, 0 0), (1 1, 2 1, 1 2, 1 1))",
    "MULTIPOLYGON (((20 20, 21 20, 20 21, 20 20)), ((0 0, 1 0, 0 1, 0 0)))",
    "GEOMETRYCOLLECTION (MULTIPOINT ((5 5), (6 7)), MULTILINESTRING ((5 5, 6 6), (1 2, 3 4)))",
    None,
]
VALUES = {
    "n": [2**53 + 1, -1, 3, 4, 5],
    "code": ["007", 'Zoë, "x"', "a", "b", None],
    "ratio": [0.1, -1e300, 2.5, 3.5, None],
    "open": [True, False, True, True, None],
    "day": [date(2024, 2, 29), date(1900, 1, 1), None, None, None],
    "seen": [datetime(2024, 1, 1, 10, 0, 0, 123000, UTC), None, None, None, None],
}
# FlatGeobuf 2, which GDAL does not read either.
UNREADABLE = {"topp_states.fgb"}
CURVED = {"curve.gpkg", "curvepolygon.gpkg", "multisurface.gpkg"}


def converted(lake: Lake, source: Path, *flags: str) -> gpd.GeoDataFrame:
    target = lake.warehouse.with_name("converted.parquet")
    lake.run("convert", source, target, "--sort-by", "none", "--no-covering", *flags)
    return gpd.read_parquet(target)


def plain(column: pd.Series) -> list[object]:
    if column.dtype.kind == "M":
        column = pd.to_datetime(column, utc=True)
    return [None if pd.api.types.is_scalar(v) and pd.isna(v) else v for v in column]


def assert_equal_frames(ours: gpd.GeoDataFrame, theirs: gpd.GeoDataFrame, name: str) -> None:
    assert list(shapely.to_wkb(ours.geometry)) == list(shapely.to_wkb(theirs.geometry)), name
    assert (ours.crs is None) == (theirs.crs is None), name
    if ours.crs is not None:
        a, b = (frame.crs.to_2d() for frame in (ours, theirs))
        # A definition that contradicts its own code is taken by the code.
        codes = [crs.to_json_dict().get("id") for crs in (a, b)]
        assert a.equals(b, ignore_axis_order=True) or codes[0] == codes[1] is not None, name
    for column in theirs.columns.drop(theirs.geometry.name):
        own = ours[column]
        if theirs[column].dtype.kind == "M" or isinstance(next(iter(own), None), date):
            own, theirs[column] = (pd.to_datetime(one, utc=True) for one in (own, theirs[column]))
        assert plain(own) == plain(theirs[column]), f"{name}: {column}"


@pytest.mark.parametrize("pattern", ["*.shp", "*.zip", "*.fgb", "*.gpkg", "*json"])
def test_public_files_read_as_in_gdal(lake: Lake, test_data: Path, pattern: str) -> None:
    paths = [path for path in (test_data / "corpus/vector").rglob(pattern) if path.is_file()]
    assert paths
    for path in paths:
        if path.name not in UNREADABLE:
            theirs = pyogrio.read_dataframe(path, use_arrow=path.name not in CURVED)
            if path.name == "alldatatypes.fgb":
                # GDAL has no signed byte and no unsigned long.
                theirs = theirs.assign(byte=-1, ulong=2**64 - 1)
            assert_equal_frames(converted(lake, path), theirs, path.name)


@pytest.fixture
def source(tmp_path: Path) -> Path:
    path = tmp_path / "source.parquet"
    pq.write_table(pa.table(VALUES | {"geometry": SHAPES}), path)
    return path


def assert_has_the_rows(layer: dict[str, Any], expected: gpd.GeoSeries) -> None:
    features = {feature["properties"]["n"]: feature for feature in layer["features"]}
    assert len(features) == len(SHAPES)
    for row, shape in enumerate(expected):
        feature = features[VALUES["n"][row]]
        found = feature["geometry"] and shapely.geometry.shape(feature["geometry"])
        assert found is shape is None or shapely.equals_exact(found, shape, 1e-7)
        for name, values in VALUES.items():
            value = feature["properties"].get(name)
            if isinstance(values[row], date):
                assert pd.Timestamp(value) == pd.Timestamp(values[row])
            else:
                assert value == values[row]


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:2193", "+proj=tmerc +lon_0=11.5 +datum=WGS84"])
@pytest.mark.parametrize("extension", ["parquet", "gpkg", "fgb", "arrow", "geojson", "geojsonl"])
def test_gdal_reads_exports(lake: Lake, gdal: Gdal, source: Path, extension: str, crs: str) -> None:
    target = source.with_name(f"out.{extension}")
    lake.run("convert", source, target, "--geometry", "geometry", "--crs", crs)
    expected = gpd.GeoSeries.from_wkt(SHAPES, crs=crs)
    if "json" in extension:
        expected = expected.to_crs(4326)

    (layer,) = json.loads(gdal("ogrinfo", "-json", "-features", target))["layers"]
    system = pyproj.CRS(layer["geometryFields"][0]["coordinateSystem"]["wkt"])
    assert system.equals(expected.crs, ignore_axis_order=True)
    assert_has_the_rows(layer, expected)

    if crs == "EPSG:4326":
        hits = json.loads(gdal("ogrinfo", "-json", "-spat", "19", "19", "30", "30", target))
        assert hits["layers"][0]["featureCount"] == 1


@pytest.mark.parametrize("extension", ["csv", "tsv"])
def test_gdal_reads_exported_text(lake: Lake, gdal: Gdal, source: Path, extension: str) -> None:
    target = source.with_name(f"out.{extension}")
    lake.run("convert", source, target, "--geometry", "geometry")
    # CSV declares no types, and GDAL would guess that 007 is a number.
    types = "Integer64,String,Real,Integer(Boolean),Date,DateTime,WKT"
    target.with_suffix(".csvt").write_text(types)
    options = ["-oo", "EMPTY_STRING_AS_NULL=YES", "-oo", "KEEP_GEOM_COLUMNS=NO"]
    (layer,) = json.loads(gdal("ogrinfo", "-json", "-features", *options, target))["layers"]
    assert_has_the_rows(layer, gpd.GeoSeries.from_wkt(SHAPES))


def test_gdal_keeps_a_geopackage_index_up_to_date(lake: Lake, gdal: Gdal, source: Path) -> None:
    target = source.with_name("out.gpkg")
    lake.run("convert", source, target, "--geometry", "geometry", "--crs", "4326")
    gdal("python", "-m", "osgeo_utils.samples.validate_gpkg", target)
    for edit in [
        "UPDATE out SET geometry = (SELECT geometry FROM out WHERE fid = 3) WHERE fid IN (1, 5)",
        "DELETE FROM out WHERE fid = 3",
    ]:
        gdal("ogrinfo", target, "-sql", edit)
    assert sorted(pyogrio.read_dataframe(target, bbox=(19, 19, 30, 30))["n"]) == [5, 2**53 + 1]


@pytest.mark.parametrize("dimensions", ["XY", "XYZ", "XYM", "XYZM"])
@pytest.mark.parametrize("extension", ["shp", "fgb", "gpkg", "arrows", "parquet"])
def test_files_of_gdal(
    lake: Lake, gdal: Gdal, tmp_path: Path, extension: str, dimensions: str
) -> None:
    ring = "(0 0 1 5,0 9 2 6,9 0 3 7,0 0 1 5)"
    kinds = [
        "POINT ZM (1 2 3 4)",
        f"MULTIPOINT ZM {ring}",
        f"LINESTRING ZM {ring}",
        f"POLYGON ZM ({ring})",
    ]
    for number, text in enumerate(kinds):
        table, made = tmp_path / "in.csv", tmp_path / f"made{number}.{extension}"
        table.write_text(f'WKT,name\n"{text}",Zoë\n')
        native = ["-lco", "GEOMETRY_ENCODING=GEOARROW_INTERLEAVED"] if extension == "arrows" else []
        kind = ["-nlt", text.split()[0] + dimensions[2:], "-dim", dimensions]
        for driver in ("ARROW", "PARQUET"):
            kind += ["--config", f"OGR_{driver}_ALLOW_ALL_DIMS", "YES"]
        gdal("ogr2ogr", made, table, "-select", "name", *kind, *native)
        theirs = gdal("ogr2ogr", "-f", "CSV", "/vsistdout/", made, "-lco", "GEOMETRY=AS_WKT")
        query = f"SELECT name, {'geom' if extension == 'gpkg' else 'geometry'} FROM '{made}'"
        (ours,) = json.loads(lake.run("sql", "--format", "json", query))
        name, shape = ours.values()
        assert name == "Zoë"
        assert shapely.from_wkt(shape).wkt == shapely.from_wkt(theirs.split('"')[1]).wkt


@pytest.mark.parametrize("text", SHAPES[:3])
def test_others_read_native_files(lake: Lake, gdal: Gdal, tmp_path: Path, text: str) -> None:
    (tmp_path / "in.csv").write_text(f'n,geometry\n1,"{text}"\n2,\n')
    frame = converted(lake, tmp_path / "in.csv", "--encoding", "native", "--crs", "2193")
    assert [frame.geometry[0].wkt, frame.geometry[1], frame.crs.to_epsg()] == [text, None, 2193]
    report = json.loads(gdal("ogrinfo", "-json", "-features", tmp_path / "converted.parquet"))
    assert shapely.geometry.shape(report["layers"][0]["features"][0]["geometry"]).wkt == text


def test_formats_in_an_object_store(
    lake: Lake, s3: SeaweedS3, source: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    for name, value in s3.variables().items():
        monkeypatch.setenv(name, value)
    folder, prefix = source.with_name("files"), s3.new_warehouse()
    folder.mkdir()
    frame = gpd.GeoDataFrame({"name": ["Zoë"]}, geometry=[shapely.Point(1, 2)], crs=2193)
    names = ["a.shp", "a.shp.zip", "a.gpkg", "a.fgb", "a.geojson"]
    for name in names:
        frame.to_file(folder / name)
    for path in folder.iterdir():
        s3.write(f"{prefix}/{path.name}", path.read_bytes())
    for name in names:
        lake.run("ingest", "t", f"{prefix}/{name}", "--mode", "replace")
        column = "geom" if name == "a.gpkg" else "geometry"
        found = lake.run("sql", "--format", "csv", f"SELECT name, ST_SRID({column}) FROM t")
        assert found.split()[1] == "Zoë,2193"
