"""Tables whose files other programs wrote, and which stay where they are."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb
import geopandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from adbc_driver_manager import Error as AdbcError
from conftest import Lake
from writing import Session, connected, points

WINDOW = "ST_Intersects(geometry, ST_MakeEnvelope(10.5, 0, 20.5, 9))"


@pytest.fixture
def db(lake: Lake, tmp_path: Path) -> Iterator[Session]:
    with lake.serve("--allow-source", str(tmp_path / "data")) as address, connected(address) as db:
        yield db


def write(path: Path, ids: range, **options: Any) -> None:
    """Squares in a row, with a null and an empty geometry at the end."""
    shapes = [shapely.box(i, 0, i + 0.25, 1) for i in ids[:-2]] + [None, shapely.Polygon()]
    columns = {"id": ids, "name": [f"é{i}" for i in ids], "tags": [[i, 1] for i in ids]}
    frame = geopandas.GeoDataFrame(columns, geometry=shapes, crs=3857)
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.to_parquet(path, write_covering_bbox=True, row_group_size=25, **options)


def test_hive_folders_are_cataloged_pruned_and_never_touched(
    db: Session, lake: Lake, tmp_path: Path
) -> None:
    data = tmp_path / "data"
    write(
        data / "year=2024/kind=a%2Fb/0.parquet",
        range(100),
        compression="zstd",
        write_page_index=True,
    )
    write(
        data / "year=2025/kind=__HIVE_DEFAULT_PARTITION__/0.parquet",
        range(100, 200),
        data_page_version="2.0",
    )
    before = {path: path.read_bytes() for path in data.rglob("*.parquet")}
    db.run("ingest", "t", data, "--in-place")
    assert not list(lake.warehouse.rglob("*.parquet"))
    assert sorted(db.files("t")) == sorted(before)
    grouped = (
        "SELECT year, kind, count(*), count(geometry), sum(tags[1]) FROM t GROUP BY 1, 2 ORDER BY 1"
    )
    assert db.rows(grouped) == [(2024, "a/b", 100, 99, 4950), (2025, None, 100, 99, 14950)]
    assert (
        db.one(
            "SELECT count(*) FROM t WHERE ST_Intersects(geometry, ST_MakeEnvelope(-9, -9, 999, 9))"
        )
        == 196
    )
    for condition, rows, groups in [(WINDOW, 10, 1), ("year = 2025", 100, 4), ("id = 130", 1, 1)]:
        assert db.one(f"SELECT count(*) FROM t WHERE {condition}") == rows
        assert f"row_groups={groups} of 8" in str(
            db.rows(f"EXPLAIN SELECT id FROM t WHERE {condition}")
        )
    assert (
        "has this file already"
        in db.command("ingest", "t", data, "--in-place", "--mode", "append").stderr
    )

    assert db.one(f"UPDATE t SET year = 1 WHERE {WINDOW}") == 10
    assert db.rows("SELECT sum(year), count(kind) FROM t") == [(10 + 90 * 2024 + 100 * 2025, 100)]
    db.one("DROP TABLE t")
    db.run("vacuum", "--keep", "0", "--force")
    assert {path: path.read_bytes() for path in data.rglob("*.parquet")} == before


def test_geospatial_statistics_prune_and_their_absence_does_not(
    db: Session, tmp_path: Path
) -> None:
    (data := tmp_path / "data").mkdir()
    duckdb.sql(
        "COPY (SELECT i AS id, format('POINT({} 1)', i)::GEOMETRY AS geometry "
        "FROM range(8192) r(i)) "
        f"TO '{data}/duck.parquet' (ROW_GROUP_SIZE 2048, GEOPARQUET_VERSION 'V2')"
    )
    db.run("ingest", "t", data / "duck.parquet", "--in-place")
    assert db.one(f"SELECT count(*) FROM t WHERE {WINDOW}") == 10
    assert "row_groups=1 of 4" in str(db.rows(f"EXPLAIN SELECT id FROM t WHERE {WINDOW}"))

    big_endian = shapely.to_wkb(shapely.points(range(100), 1), byte_order=0)
    pq.write_table(pa.table({"geometry": big_endian}), data / "plain.parquet", row_group_size=10)
    db.run("ingest", "u", data / "plain.parquet", "--in-place", "--geometry", "geometry")
    assert db.one(f"SELECT count(*) FROM u WHERE {WINDOW}") == 10
    assert db.one("SELECT count(*) FROM u JOIN t ON ST_DWithin(u.geometry, t.geometry, 0.5)") == 100


def test_a_file_that_has_changed_is_noticed(db: Session, tmp_path: Path) -> None:
    (path := tmp_path / "data/a.parquet").parent.mkdir()
    pq.write_table(points(range(50), v=1), path, compression="none")
    db.run("ingest", "t", path, "--in-place")
    assert db.one("SELECT sum(id) FROM t") == 1225
    pq.write_table(points(range(50), v=2), path, compression="none")
    with pytest.raises((AdbcError, OSError), match="a.parquet has changed"):
        db.one("SELECT sum(v) FROM t")
    db.run("ingest", "t", path, "--in-place", "--mode", "replace")
    assert db.one("SELECT sum(v) FROM t") == 100

    outside = tmp_path / "outside.parquet"
    pq.write_table(points([1]), outside)
    assert "--allow-source" in db.command("ingest", "u", outside, "--in-place").stderr
