"""What pyarrow, DuckDB and GeoPandas write comes back from a table as it went in."""

import datetime as dt
import uuid
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

import duckdb
import geopandas as gpd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from conftest import Lake
from pyarrow import flight

MOMENT = dt.datetime(2024, 2, 29, 23, 59, 58)
VALUES = [
    (pa.null(), None),
    (pa.bool_(), True),
    *[(pa.type_for_alias(f"int{bits}"), -(2 ** (bits - 1))) for bits in (8, 16, 32, 64)],
    *[(pa.type_for_alias(f"uint{bits}"), 2**bits - 1) for bits in (8, 16, 32, 64)],
    *[(kind, float("-inf")) for kind in (pa.float16(), pa.float32(), pa.float64())],
    (pa.decimal32(5, 2), Decimal("-123.45")),
    (pa.decimal64(15, 2), Decimal("-123.45")),
    (pa.decimal128(38, 10), Decimal("1234567890123456789012345678.0123456789")),
    (pa.decimal256(60, 0), Decimal(10**59)),
    *[(kind, "é\0建") for kind in (pa.string(), pa.large_string(), pa.string_view())],
    *[(kind, b"\0\xff") for kind in (pa.binary(), pa.large_binary(), pa.binary(2))],
    (pa.dictionary(pa.int8(), pa.string()), "coded"),
    (pa.uuid(), uuid.UUID(int=2**127 + 5).bytes),
    (pa.json_(), '{"a": 1}'),
    (pa.date32(), dt.date(1, 1, 1)),
    (pa.date64(), dt.date(9999, 12, 31)),
    *[(kind, MOMENT.time()) for kind in (pa.time32("s"), pa.time32("ms"), pa.time64("ns"))],
    *[(pa.timestamp(unit), MOMENT) for unit in ("s", "ms", "us", "ns")],
    *[(pa.timestamp("us", zone), MOMENT) for zone in ("UTC", "Pacific/Auckland")],
    (pa.duration("ms"), dt.timedelta(days=-3)),
    (pa.list_(pa.list_(pa.int32())), [[1, None], [], None]),
    (pa.large_list(pa.large_string()), ["a", None]),
    (pa.list_(pa.float64(), 2), [1.5, None]),
    (pa.map_(pa.string(), pa.list_(pa.int64())), [("a", [1]), ("b", None)]),
    (pa.struct([("a", pa.struct([("b", pa.date32())]))]), {"a": {"b": None}}),
    (pa.list_(pa.struct([pa.field("a", pa.int8(), nullable=False)])), [{"a": 1}]),
]


@pytest.fixture(scope="module")
def client(module_lake: Lake) -> Iterator[flight.FlightClient]:
    with module_lake.serve() as url, flight.connect(url) as client:
        yield client


def fetch(client: flight.FlightClient, table: str) -> pa.Table:
    ticket = flight.Ticket(f'{{"table": "{table}"}}')
    return client.do_get(ticket).read_all().sort_by("n")


def put(client: flight.FlightClient, table: str, rows: pa.Table) -> None:
    writer, _ = client.do_put(flight.FlightDescriptor.for_path(table), rows.schema)
    with writer:
        writer.write_table(rows)


@pytest.mark.parametrize("way", ["file", "bare_file", "put"])
def test_every_type_survives(
    module_lake: Lake, client: flight.FlightClient, tmp_path: Path, way: str
) -> None:
    columns = {
        f"{i} {kind}": pa.array([value, None], kind) for i, (kind, value) in enumerate(VALUES)
    }
    rows = pa.table({"n": [0, 1], **columns})
    if way == "put":
        put(client, way, rows)
        put(client, way, rows)
    else:
        pq.write_table(rows, tmp_path / "in.parquet", store_schema=way == "file")
        rows = pq.read_table(tmp_path / "in.parquet")
        for _ in range(2):
            module_lake.run("ingest", way, tmp_path / "in.parquet", "--mode", "append")

    back = fetch(client, way)
    assert back.column_names == rows.column_names
    for name in rows.column_names:
        assert back[name].to_pylist()[::2] == rows[name].to_pylist(), name


def test_an_interval_never_loses_its_months(lake: Lake, tmp_path: Path) -> None:
    def write(name: str, interval: str) -> Path:
        duckdb.sql(f"SELECT INTERVAL '{interval}' AS span").write_parquet(str(tmp_path / name))
        return tmp_path / name

    lake.run("ingest", "t", write("a.parquet", "14 months 3 days 4 seconds"))
    assert "14 mons 3 days 4.000000000 secs" in lake.run("sql", "SELECT span FROM t")


def test_a_type_that_parquet_lacks_is_refused_by_name(client: flight.FlightClient) -> None:
    union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])])
    with pytest.raises(pa.ArrowInvalid, match='"either"'):
        put(client, "unions", pa.table({"either": union}))


def test_geometry_keeps_z_m_nulls_empties_and_crs(
    module_lake: Lake, client: flight.FlightClient, tmp_path: Path
) -> None:
    shapes = [
        "POINT Z (1 2 3)",
        "LINESTRING M (0 0 7, 1 1 8)",
        "MULTIPOINT ZM ((1 2 3 4))",
        "POINT EMPTY",
        "GEOMETRYCOLLECTION EMPTY",
        None,
    ]
    ewkb = shapely.to_wkb(
        shapely.set_srid(shapely.from_wkt(shapes), 2193), byte_order=0, include_srid=True
    )
    rows = pa.table({"n": range(len(shapes)), "ewkb": ewkb})
    pq.write_table(rows, tmp_path / "in.parquet")
    module_lake.run("ingest", "shapes", tmp_path / "in.parquet", "--geometry", "ewkb")

    frame = gpd.GeoDataFrame.from_arrow(fetch(client, "shapes"))
    assert list(shapely.to_wkt(frame.geometry.to_numpy())) == shapes
    assert frame.crs == "EPSG:2193"


def test_a_sources_own_bbox_can_be_selected(lake: Lake, tmp_path: Path) -> None:
    frame = gpd.GeoDataFrame(geometry=[shapely.box(1, 2, 3, 4)], crs=4326)
    frame.to_parquet(tmp_path / "in.parquet", write_covering_bbox=True)
    lake.run("ingest", "t", tmp_path / "in.parquet")
    query = "SELECT bbox['ymax'] AS top FROM t"
    assert lake.run("sql", "--format", "csv", query).split() == ["top", "4.0"]


def test_sparks_int96_holds_any_year(lake: Lake, tmp_path: Path) -> None:
    rows = pa.table({"until": [dt.datetime(9999, 12, 31)]})
    path = tmp_path / "in.parquet"
    flags = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    with pq.ParquetWriter(path, rows.schema, **flags) as writer:
        writer.write_table(rows)
        writer.add_key_value_metadata({"org.apache.spark.version": "3.5.0"})
    lake.run("ingest", "t", path)
    assert "9999-12-31T00:00:00" in lake.run("sql", "SELECT until FROM t")
