"""Statistics by zone equal exactextract's, and under the centre rule those of rasterstats."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pyproj
import pytest
import rasterio
import shapely
from conftest import Lake
from exactextract import exact_extract
from images import Remote, hills, refusal, rows, write
from rasterio.transform import Affine
from rasterstats import zonal_stats

MIGUEL, ZION = "sao_miguel/concelhos.gpkg", "spDataLarge/zion.gpkg"
# A raster, its zones, and whether it has classes. Without zones it gets random ones.
CASES = [
    ("sao_miguel/clc2018_v2020_20u1.tif", MIGUEL, True),
    ("sao_miguel/eu_dem_v11.tif", MIGUEL, False),
    ("sao_miguel/gpw_v411_2020_count_2020.tif", MIGUEL, False),
    ("spDataLarge/nlcd.tif", ZION, True),
    ("spDataLarge/nlcd2011.tif", ZION, True),
    ("spDataLarge/srtm.tif", ZION, False),
    ("rasterstats/slope.tif", "rasterstats/polygons.shp", False),
    ("rasterstats/slope_classes.tif", "rasterstats/polygons.shp", True),
    ("rasterstats/slope_nodata.tif", "rasterstats/polygons_partial_overlap.shp", False),
    ("rasterstats/slope.tif", "rasterstats/polygons_no_overlap.shp", False),
    ("rio-tiler/cog_fullearth.tif", None, False),
    ("rio-tiler/cog_nodata_nan.tif", None, False),
    ("rio-tiler/cog_scale.tif", None, False),
]
NAMES = ["count", "sum", "mean", "min", "max", "stddev"]
JOIN = "FROM z LEFT JOIN t ON ST_Intersects(t.geometry, z.geometry) GROUP BY z.id ORDER BY z.id"


@pytest.fixture(scope="module")
def with_workers(module_lake: Lake) -> Iterator[Lake]:
    module_lake.run("sql", "CREATE TABLE first AS SELECT 1 AS one")
    with (
        module_lake.serve("worker") as one,
        module_lake.serve("worker") as two,
        module_lake.serve(
            "--workers", f"{one},{two}", "--workers-from", "1B", "--no-compaction"
        ) as server,
    ):
        yield Remote(module_lake, server)


def load_zones(lake: Lake, shapes: Any, crs: Any) -> gpd.GeoDataFrame:
    zones = gpd.GeoDataFrame({"id": range(len(shapes))}, geometry=list(shapes), crs=crs)
    path = lake.warehouse.with_name("zones.parquet")
    # With no CRS they take that of the tiles, however GDAL would spell it.
    zones.set_crs(None, allow_override=True).to_parquet(path)
    lake.run("ingest", "z", path, "--mode", "replace", "--row-group-size", "2")
    return zones


def random_zones(west: float, south: float, east: float, north: float) -> list[Any]:
    shares = np.random.default_rng(1).random((8, 9, 2)) ** 2
    clouds = shapely.multipoints([west, south] + shares * [east - west, north - south])
    return [shapely.concave_hull(cloud, 0.3) for cloud in clouds]


def statistics(lake: Lake, arguments: str, with_classes: bool) -> list[dict[str, Any]]:
    calls = ["RS_SummaryStatsAgg({}) s", "RS_HistogramAgg({}) h"][: 1 + with_classes]
    sql = ", ".join(call.format(f"t.rast, z.geometry, {arguments}") for call in calls)
    return rows(lake, f"SELECT {sql} {JOIN}")


def assert_equal(found: dict[str, Any], numbers: list[Any], classes: dict[Any, Any]) -> None:
    ours = [found["s"].get(name) for name in NAMES]
    assert ours == (pytest.approx(numbers, rel=1e-6) if numbers[0] else [0, 0] + [None] * 4)
    if "h" in found:
        counts = {bin["value"]: bin["count"] for bin in found["h"]}
        assert counts == pytest.approx(classes, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize(("raster", "zone_file", "has_classes"), CASES)
def test_public_rasters_and_zones(
    module_lake: Lake,
    with_workers: Lake,
    test_data: Path,
    raster: str,
    zone_file: str | None,
    has_classes: bool,
) -> None:
    lake, source = module_lake, test_data / "corpus/raster" / raster
    with rasterio.open(source) as file:
        crs, bounds, band, place = file.crs, file.bounds, file.count, file.transform
        values = file.read(band, masked=True).astype(float).filled(np.nan)
        values = values * file.scales[-1] + file.offsets[-1]
    if zone_file:
        shapes = gpd.read_file(test_data / "corpus/raster" / zone_file).to_crs(crs).geometry
    zones = load_zones(lake, shapes if zone_file else random_zones(*bounds), crs)

    operations = [*NAMES[:5], "stdev", *(["unique", "frac"] if has_classes else [])]
    prefix = f"band_{band}_" if band > 1 else ""
    exact = [own["properties"] for own in exact_extract(str(source), zones, operations)]
    simple = [*NAMES[:5], "std"]
    centred = zonal_stats(
        zones, values, affine=place, nodata=np.nan, stats=simple, categorical=has_classes
    )

    for size, asked in [("256", lake), ("37", with_workers)]:
        lake.run(
            "ingest", "t", source, "--mode", "replace", "--tile-size", size, "--row-group-size", "4"
        )
        for found, own in zip(statistics(asked, f"{band}", has_classes), exact, strict=True):
            shares = zip(own.get("unique", []), own.get("frac", []), strict=True)
            classes = {value: share * own["count"] for value, share in shares}
            assert_equal(found, [own[prefix + name] for name in operations[:6]], classes)
        by_centre = statistics(asked, f"{band}, 'centre'", has_classes)
        for found, own in zip(by_centre, centred, strict=True):
            classes = {value: count for value, count in own.items() if value not in simple}
            assert_equal(found, [own[name] for name in simple], classes)
    plan = with_workers.run("sql", f"EXPLAIN SELECT RS_HistogramAgg(rast, z.geometry) {JOIN}")
    assert "workers=2" in plan


def test_zones_meet_their_rasters_as_they_come(lake: Lake, test_data: Path) -> None:
    folder = test_data / "corpus/raster"
    sql = "SELECT RS_SummaryStatsAgg(t.rast, {0}, 1, 'centre')['count'] n "
    sql += "FROM t JOIN z ON ST_Intersects({0}, t.geometry)"
    lake.run("ingest", "t", folder / "rasterstats/slope.tif")
    lake.run("ingest", "z", folder / "rasterstats/polygons.shp")
    assert rows(lake, sql.format("z.geometry")) == [{"n": 75 + 50}]

    lake.run("ingest", "z", folder / ZION, "--mode", "replace")
    lake.run("ingest", "t", folder / "spDataLarge/nlcd2011.tif", "--mode", "replace")
    assert rows(lake, sql.format("z.geom"))[0]["n"] > 600_000

    lake.run("ingest", "t", folder / "spDataLarge/srtm.tif", "--mode", "replace")
    mended = refusal(lake, "sql", sql.format("z.geom")).split("; use ")[1].strip()
    assert mended == "ST_Transform(z.geom, 4326)"
    zones = gpd.read_file(folder / ZION).to_crs(4326)
    [expected] = zonal_stats(zones, folder / "spDataLarge/srtm.tif")
    assert rows(lake, sql.format(mended)) == [{"n": expected["count"]}]


def test_areas_in_degrees_are_those_on_the_spheroid(lake: Lake, tmp_path: Path) -> None:
    place = Affine(0.01, 0, 179.5, 0, -0.01, 71)
    source = write(tmp_path / "s.tif", hills("uint8") // 40, crs="EPSG:4326", transform=place)
    lake.run("ingest", "t", source, "--tile-size", "16")
    west = shapely.Polygon([(179.6, 70.4), (179.97, 70.5), (179.7, 70.95)])
    east = shapely.box(-179.99, 70.333, -179.65, 70.99)
    zones = load_zones(lake, [west, east], "EPSG:4326")
    for found, zone in zip(statistics(lake, "1", True), zones.geometry, strict=True):
        area, _ = pyproj.Geod(ellps="WGS84").geometry_area_perimeter(zone.segmentize(0.001))
        assert sum(bin["area"] for bin in found["h"]) == pytest.approx(abs(area), rel=1e-5)


def test_points_get_the_values_that_gdal_samples(
    module_lake: Lake, with_workers: Lake, test_data: Path
) -> None:
    source = test_data / "corpus/raster/spDataLarge/srtm.tif"
    points = gpd.read_file(source.with_name("zion_points.gpkg")).geometry
    load_zones(module_lake, points, points.crs)
    module_lake.run("ingest", "t", source, "--mode", "replace", "--tile-size", "50")
    with rasterio.open(source) as file:
        expected = [{"v": float(own[0])} for own in file.sample(shapely.get_coordinates(points))]
    for asked in (module_lake, with_workers):
        assert rows(asked, f"SELECT max(RS_Value(rast, z.geometry)) v {JOIN}") == expected


def test_a_picked_tile_keeps_its_crs(
    module_lake: Lake, with_workers: Lake, test_data: Path
) -> None:
    for table, name in [("degrees", "srtm"), ("metres", "nlcd2011")]:
        source = test_data / f"corpus/raster/spDataLarge/{name}.tif"
        module_lake.run("ingest", table, source, "--tile-size", "64", "--row-group-size", "4")
    for lake in [module_lake, with_workers]:
        for table in ["degrees", "metres"]:
            picked = f"SELECT max(rast) AS rast FROM {table} GROUP BY geometry"
            asked = "SELECT min(RS_CRS(rast)) c, (RS_SummaryStatsAgg(rast)).sum s FROM ({})"
            expected = rows(lake, asked.format(f"SELECT rast FROM {table}"))
            assert rows(lake, asked.format(picked)) == expected
            assert rows(lake, asked.format(f"{picked} UNION SELECT rast FROM {table}")) == expected
        crossed = "SELECT RS_Value(max(m.rast), max(d.geometry)) FROM metres m, degrees d"
        assert "the CRSs differ" in refusal(lake, "sql", crossed)
