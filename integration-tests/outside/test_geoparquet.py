"""The corners of the GeoParquet specification, in files that pyarrow reads and writes."""

import json
from pathlib import Path
from typing import Any

import geoarrow.types as ga  # geoarrow.pyarrow would register its types for all other tests.
import geopandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from conftest import Lake

SIDES = ["xmin", "ymin", "xmax", "ymax"]


def geo_of(lake: Lake, table: str) -> Any:
    (path,) = lake.run("files", table).splitlines()
    return json.loads(pq.read_metadata(path).metadata[b"geo"])


def write(path: Path, columns: dict[str, Any], version: str, **details: Any) -> None:
    column = {"encoding": "WKB", "geometry_types": [], **details}
    geo = {"version": version, "primary_column": "geometry", "columns": {"geometry": column}}
    with pq.ParquetWriter(path, pa.table(columns).schema, store_schema=False) as writer:
        writer.write_table(pa.table(columns))
        writer.add_key_value_metadata({"geo": json.dumps(geo)})


def test_the_primary_column_stays_primary(lake: Lake, tmp_path: Path) -> None:
    points = geopandas.GeoSeries([shapely.Point(1, 2)], crs=4326)
    frame = geopandas.GeoDataFrame({"a": points, "b": points}, geometry="b")
    frame.to_parquet(tmp_path / "two.parquet")
    lake.run("ingest", "t", tmp_path / "two.parquet")
    assert geo_of(lake, "t")["primary_column"] == "b"


def test_a_delete_leaves_exact_types_and_bounds(lake: Lake) -> None:
    lake.run(
        "sql",
        "CREATE TABLE t WITH (row_group_size = 1, sort_by = 'id') AS "
        "SELECT id, wkt::geometry AS g, ST_GeomFromText(NULL) AS nothing FROM (VALUES "
        "(1, 'POINT Z (1 2 3)'), (2, 'POINT Z (4 5 -6)'), (3, 'LINESTRING Z (7 8 9, 9 9 9)')"
        ") v(id, wkt)",
    )
    assert geo_of(lake, "t")["columns"]["g"]["bbox"] == [1, 2, -6, 9, 9, 9]
    lake.run("sql", "DELETE FROM t WHERE id = 3")
    columns = geo_of(lake, "t")["columns"]
    assert columns["g"]["bbox"] == [1, 2, -6, 4, 5, 3]
    assert columns["g"]["geometry_types"] == ["Point Z"]
    assert columns["nothing"]["geometry_types"] == []


def test_measures_need_version_2_even_if_native_was_asked_for(lake: Lake, tmp_path: Path) -> None:
    (tmp_path / "m.csv").write_text("id,wkt\n1,POINT M (1 2 3)\n")
    lake.run("ingest", "t", tmp_path / "m.csv", "--encoding", "native")
    geo = geo_of(lake, "t")
    assert (geo["version"], geo["columns"]["wkt"]["geometry_types"]) == ("2.0.0", ["Point M"])


@pytest.mark.parametrize(("x", "bbox"), [(170, [170, 0, 170, 0]), (190, None)])
def test_a_geography_has_no_bounds_off_the_globe(lake: Lake, x: int, bbox: Any) -> None:
    lake.run("sql", f"CREATE TABLE t AS SELECT ST_Point({x}, 0)::geography AS g")
    assert geo_of(lake, "t")["columns"]["g"].get("bbox") == bbox


def test_the_geography_type_gives_the_edges(lake: Lake, tmp_path: Path) -> None:
    geography = ga.wkb(edge_type=ga.EdgeType.SPHERICAL, crs=ga.OGC_CRS84).to_pyarrow()
    line = pa.array([shapely.LineString([(-60, 50), (60, 50)]).wkb])
    write(tmp_path / "line.parquet", {"geometry": geography.wrap_array(line)}, "2.0.0")
    lake.run("ingest", "t", tmp_path / "line.parquet")
    assert "geometry(EPSG:4326, spherical)" in lake.run("describe", "t")


def test_a_covering_across_the_antimeridian_hides_no_row(lake: Lake, tmp_path: Path) -> None:
    texts = ["MULTIPOINT (170 0, 179 0, -170 0)", "POINT (-175 0)", "POINT (175 0)"]
    boxes = [[170.0, 0.0, -170.0, 0.0], [-175.0, 0.0, -175.0, 0.0], [175.0, 0.0, 175.0, 0.0]]
    columns = {
        "geometry": shapely.to_wkb(shapely.from_wkt(texts)),
        "bbox": [dict(zip(SIDES, box, strict=True)) for box in boxes],
    }
    covering = {"bbox": {side: ["bbox", side] for side in SIDES}}
    write(tmp_path / "fiji.parquet", columns, "1.1.0", covering=covering)
    lake.run("ingest", "t", tmp_path / "fiji.parquet", "--in-place")
    window = "SELECT count(*) AS n FROM t WHERE ST_Intersects(geometry, ST_Point(179, 0))"
    assert lake.run("sql", "--format", "csv", window).split() == ["n", "1"]
