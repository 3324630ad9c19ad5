"""Filters, joins and sorts by distance: their rows against pyproj and GEOS, and what they read."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyproj
import pytest
import shapely
from spatial import Database, connect

RNG = np.random.default_rng(3)
# Evenly in degrees, so the poles are crowded.
PLACES = np.c_[RNG.uniform(-180, 180, 6000), RNG.uniform(-90, 90, 6000)]
PROBES = np.array([(179.9, -17), (-180, 40), (10, 89.9), (0, -90), (5, 45), (-120, 75), (5, 45)])
METRES = np.array(
    [
        pyproj.Geod(ellps="WGS84").inv(*np.broadcast_to(probe, PLACES.shape).T, *PLACES.T)[2]
        for probe in PROBES
    ]
)
ROW_GROUPS = 60


@pytest.fixture(scope="module")
def database(module_lake: Any, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Database]:
    path = tmp_path_factory.mktemp("places") / "places.parquet"
    shapes = shapely.to_wkb(shapely.points(PLACES))
    pq.write_table(pa.table({"id": np.arange(len(PLACES)), "g": shapes}), path)
    flags = ["--geometry", "g", "--crs", "EPSG:4326", "--row-group-size", "100"]
    module_lake.run("ingest", "places", path, *flags)
    with module_lake.serve() as address, connect(address) as database:
        database.load("probes", "EPSG:4326", g=shapely.to_wkb(shapely.points(PROBES)))
        yield database


def groups_read(database: Database, sql: str) -> int:
    plan = database.plan(f"ANALYZE {sql}")
    return sum(map(int, re.findall(r"table=places.*row_groups_read=(\d+)", plan)))


@pytest.mark.parametrize("probe", range(5))
@pytest.mark.parametrize(
    "condition",
    [
        "ST_DWithin(g::geography, {}::geography, 400000)",
        "ST_Distance({}::geography, g::geography) < 400000",
        "400000 >= ST_DistanceSpheroid(g, {})",
    ],
)
def test_a_filter_in_metres_prunes(database: Database, condition: str, probe: int) -> None:
    point = "ST_Point({}, {})".format(*PROBES[probe])
    sql = f"SELECT id FROM places WHERE {condition.format(point)} ORDER BY id"
    assert [id for (id,) in database.rows(sql)] == list(np.flatnonzero(METRES[probe] < 400000))
    assert 0 < groups_read(database, sql) < ROW_GROUPS / 3


@pytest.mark.parametrize(
    "join",
    [
        "JOIN places b ON ST_DWithin(a.g::geography, b.g::geography, 400000)",
        ", places b WHERE ST_DistanceSpheroid(b.g, a.g) <= 400000",
    ],
)
def test_a_join_in_metres_uses_the_index(database: Database, join: str) -> None:
    sql = f"SELECT a.id, b.id AS other FROM probes a {join} ORDER BY 1, 2"
    assert database.rows(sql) == [tuple(pair) for pair in np.argwhere(METRES <= 400000)]
    assert "SpatialJoinExec" in database.plan(sql)


def test_exists_in_metres_uses_the_index(database: Database) -> None:
    near = "ST_DWithin(a.g::geography, b.g::geography, 400000)"
    sql = f"SELECT id FROM places b WHERE EXISTS (SELECT 1 FROM probes a WHERE {near}) ORDER BY id"
    assert [id for (id,) in database.rows(sql)] == list(np.flatnonzero(METRES.min(axis=0) <= 4e5))
    assert "SpatialJoinExec" in database.plan(sql)


def test_an_edge_is_found_where_it_bulges(database: Database) -> None:
    lines = ["LINESTRING (-60 60, 60 60)", "LINESTRING (170 0, -170 0)", "POINT EMPTY"]
    database.load("routes", "EPSG:4326", g=shapely.to_wkb(shapely.from_wkt(lines)))
    database.load("ships", "EPSG:4326", g=shapely.to_wkb(shapely.points([(0, 73.9), (180, 0)])))
    near = "ST_DWithin(r.g::geography, {}::geography, 5000)"
    for id, point in enumerate(["ST_Point(0, 73.9)", "ST_Point(180, 0)"]):
        assert database.rows(f"SELECT id FROM routes r WHERE {near.format(point)}") == [(id,)]
    join = f"SELECT r.id, s.id AS ship FROM routes r JOIN ships s ON {near.format('s.g')}"
    assert sorted(database.rows(join)) == [(0, 0), (1, 1)]


@pytest.mark.parametrize("call", ["a.g, b.g, 4, true", "a.g::geography, b.g::geography, 4"])
def test_nearest_neighbours_in_metres(database: Database, call: str) -> None:
    nearest = sorted((a, b) for a, row in enumerate(METRES) for b in np.argsort(row)[:4])
    sql = "SELECT a.id, b.id AS other FROM probes a {} ORDER BY 1, 2"
    assert database.rows(sql.format(f"JOIN places b ON ST_KNN({call})")) == nearest

    # Other conditions apply afterwards.
    kept = [(a, b) for a, b in nearest if b % 5 == 0]
    assert database.rows(sql.format(f"JOIN places b ON ST_KNN({call}) WHERE b.id % 5 = 0")) == kept
    lonely = [(a, None) for a in range(len(PROBES)) if a not in dict(kept)]
    outer = sql.format(f"LEFT JOIN places b ON ST_KNN({call}) AND b.id % 5 = 0")
    assert lonely and set(database.rows(outer)) == {*kept, *lonely}


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("g && ST_MakeEnvelope(0, 0, 20, 20)", ((PLACES >= 0) & (PLACES <= 20)).all(axis=1)),
        ("'LINESTRING(0 20,20 0)' && g", ((PLACES >= 0) & (PLACES <= 20)).all(axis=1)),
        ("ST_Distance(g, ST_Point(0, 0)) < 12", np.hypot(*PLACES.T) < 12),
    ],
)
def test_usual_spellings_prune(database: Database, condition: str, expected: Any) -> None:
    sql = "SELECT id FROM places WHERE {} ORDER BY id"
    for wanted, rows in ((condition, expected), (f"NOT ({condition})", ~expected)):
        assert [id for (id,) in database.rows(sql.format(wanted))] == list(np.flatnonzero(rows))
    assert 0 < groups_read(database, sql.format(condition)) < ROW_GROUPS / 6


@pytest.mark.parametrize("step", [1, 7])
@pytest.mark.parametrize(
    ("query", "distances"),
    [
        ("id FROM places {} ORDER BY g <-> ST_Point(5, 45)", np.hypot(*(PLACES - (5, 45)).T)),
        ("id, g <-> 'POINT(0 0)' AS d FROM places {} ORDER BY d, id", np.hypot(*PLACES.T)),
        ("id FROM places {} ORDER BY ST_DistanceSpheroid(g, ST_Point(179.9, -17))", METRES[0]),
    ],
)
def test_the_nearest_rows_are_read_first(
    database: Database, query: str, distances: Any, step: int
) -> None:
    sql = f"SELECT {query.format(f'WHERE id % {step} = 0' if step > 1 else '')} LIMIT 5"
    expected = [id for id in np.argsort(distances) if id % step == 0][:5]
    assert [row[0] for row in database.rows(sql)] == expected
    assert 0 < groups_read(database, sql) < ROW_GROUPS / 3


def test_a_count_and_an_extent_read_no_file(database: Database) -> None:
    bounds = (*PLACES.min(axis=0), *PLACES.max(axis=0))
    sql = "SELECT count(*), ST_Extent(g), ST_SRID(ST_Extent(g)) FROM places p"
    [(count, extent, srid)] = database.rows(sql)
    assert (count, shapely.from_wkb(extent).bounds, srid) == (len(PLACES), bounds, 4326)
    assert "ScanExec" not in database.plan(sql) + database.plan("SELECT count(*) FROM places")

    [(extent,)] = database.rows("SELECT ST_Extent(g) FROM places WHERE id = 1")
    assert shapely.from_wkb(extent) == shapely.Point(PLACES[1])


def test_area_on_the_sphere(database: Database) -> None:
    polygon = shapely.Polygon([(0, 0), (4, 0), (4, 4), (0, 4)])
    expected, _ = pyproj.Geod(a=6371008.771415059, f=0).geometry_area_perimeter(polygon)
    [(area,)] = database.rows(f"SELECT ST_Area('{polygon}'::geography, false)")
    assert area == pytest.approx(expected, rel=1e-12)
