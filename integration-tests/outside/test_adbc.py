"""Python's ADBC driver against a real server."""

import datetime
import json
from collections.abc import Iterator

import pyarrow as pa
import pytest
import shapely
from adbc_driver_flightsql import dbapi
from adbc_driver_manager import AdbcStatusCode
from pyarrow import flight
from sample import GRID_SIDE, put


@pytest.fixture
def cursor(server: str) -> Iterator[dbapi.Cursor]:
    with dbapi.connect(server, autocommit=True) as connection, connection.cursor() as cursor:
        yield cursor


def rows(cursor: dbapi.Cursor, sql: str, *parameters: object) -> list[tuple[object, ...]]:
    cursor.execute(sql, parameters or None)
    return cursor.fetchall()


def test_geometry_arrives_as_geoarrow_with_its_crs(cursor: dbapi.Cursor) -> None:
    cursor.execute("SELECT name, geometry FROM grid WHERE id = 1")
    table = cursor.fetch_arrow_table()

    assert table.schema.types == [pa.string(), pa.binary()]
    assert shapely.from_wkb(table["geometry"][0].as_py()) == shapely.Point(0, 1)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT geometry FROM grid LIMIT 1",
        "SELECT geometry FROM grid WHERE false",
        "SELECT geometry FROM grid WHERE id = 1 UNION SELECT geometry FROM grid WHERE id = 2",
        "SELECT CASE WHEN id = 1 THEN geometry END FROM grid WHERE id < 3",
        "SELECT ST_Collect_Agg(geometry) FROM grid WHERE id < 3",
    ],
)
def test_the_crs_survives(cursor: dbapi.Cursor, sql: str) -> None:
    cursor.execute(sql)
    metadata = cursor.fetch_arrow_table().schema.field(0).metadata

    assert metadata[b"ARROW:extension:name"] == b"geoarrow.wkb"
    assert "3857" in json.dumps(json.loads(metadata[b"ARROW:extension:metadata"])["crs"])


def test_nested_values_arrive_without_views(cursor: dbapi.Cursor) -> None:
    cursor.execute(
        "SELECT array_agg(name) AS l, named_struct('n', min(name)) AS s FROM grid WHERE id = 7"
    )
    table = cursor.fetch_arrow_table()

    assert table.to_pylist() == [{"l": ["p7"], "s": {"n": "p7"}}]
    assert "view" not in str(table.schema)


def test_a_statement_runs_again_with_other_parameters(cursor: dbapi.Cursor) -> None:
    sql = "SELECT count(*) FROM grid WHERE ST_Intersects(geometry, ST_MakeEnvelope($1, $1, $2, $3))"
    assert rows(cursor, sql, 0, 1, 2) == [(6,)]
    assert rows(cursor, sql, 0.5, 1.5, 2.5) == [(2,)]


def test_parameters_of_many_types(cursor: dbapi.Cursor) -> None:
    values = (1, 2.5, "it's; --", b"\x00'", True, datetime.date(2020, 2, 29), None)
    assert rows(cursor, "SELECT $1, $2, $3, $4, $5, $6, $7", *values) == [values]
    assert rows(cursor, "SELECT $1, $2", 1, 1) == [(1, 1)]
    assert rows(cursor, "SELECT id FROM grid ORDER BY id LIMIT $1 OFFSET $2", 1, 4) == [(4,)]
    assert rows(cursor, "SELECT id FROM grid WHERE name = $1", "p1' OR '1' = '1") == []


def test_a_geometry_parameter(cursor: dbapi.Cursor) -> None:
    shape = shapely.box(0.5, 0.5, 2.5, 1.5)
    count = "SELECT count(*) FROM grid WHERE ST_Within(geometry, {})"
    assert rows(cursor, count.format("$1"), shape.wkb) == [(2,)]
    assert rows(cursor, count.format("ST_GeomFromWKB($1)"), shape.wkb) == [(2,)]
    assert rows(cursor, count.format("ST_GeomFromText($1, $2)"), shape.wkt, 3857) == [(2,)]
    with pytest.raises(dbapi.Error, match="3857"):
        rows(cursor, count.format("ST_GeomFromText($1, $2)"), shape.wkt, 4326)


def test_parameters_are_described_and_counted(cursor: dbapi.Cursor) -> None:
    sql = "SELECT id FROM grid WHERE id > $1 AND name = $2"
    assert cursor.adbc_prepare(sql).types == [pa.int64(), pa.string()]
    with pytest.raises(dbapi.Error, match="takes 2 parameters, but got 1"):
        rows(cursor, sql, 1)


def test_a_prepared_statement_sees_later_commits(
    cursor: dbapi.Cursor, client: flight.FlightClient
) -> None:
    put(client, "growing", pa.table({"n": [1]}))
    sql = "SELECT sum(n) FROM growing"
    cursor.adbc_prepare(sql)
    for total in (11, 21):
        put(client, "growing", pa.table({"n": [10]}))
        assert rows(cursor, sql) == [(total,)]


def test_each_execution_has_its_own_time(cursor: dbapi.Cursor) -> None:
    sql = "SELECT now()::bigint"
    assert rows(cursor, sql) < rows(cursor, sql)


def test_metadata(cursor: dbapi.Cursor) -> None:
    connection = cursor.connection
    objects = connection.adbc_get_objects(table_name_filter="gri_").read_all().to_pylist()
    [catalog] = objects
    [schema] = catalog["catalog_db_schemas"]
    [table] = schema["db_schema_tables"]

    assert (catalog["catalog_name"], schema["db_schema_name"]) == ("quadlake", "public")
    assert [c["column_name"] for c in table["table_columns"]] == ["id", "name", "geometry"]
    assert connection.adbc_get_table_schema("grid").types == [pa.int64(), pa.string(), pa.binary()]
    assert connection.adbc_get_table_types() == ["TABLE"]
    assert connection.adbc_get_info()["vendor_name"] == "Quadlake"
    assert cursor.adbc_execute_schema("SELECT id + 0.5 FROM grid").types == [pa.float64()]


def test_a_whole_table(cursor: dbapi.Cursor) -> None:
    cursor.execute("SELECT id FROM grid ORDER BY id DESC")
    ids = cursor.fetch_arrow_table()["id"].to_pylist()
    assert ids == list(reversed(range(GRID_SIDE**2)))


@pytest.mark.parametrize(
    ("sql", "code", "message"),
    [
        ("SELEC 1", AdbcStatusCode.INVALID_ARGUMENT, "syntax error"),
        ("SELECT nme FROM grid", AdbcStatusCode.INVALID_ARGUMENT, "No field named nme"),
        ("SELECT * FROM nowhere", AdbcStatusCode.NOT_FOUND, "there is no table named nowhere"),
        ("SELECT 1; SELECT 2", AdbcStatusCode.INVALID_ARGUMENT, "one statement at a time"),
        ("CREATE VIEW v AS SELECT 1", AdbcStatusCode.INVALID_ARGUMENT, "not allowed"),
    ],
)
def test_errors(cursor: dbapi.Cursor, sql: str, code: AdbcStatusCode, message: str) -> None:
    with pytest.raises(dbapi.Error, match=f"] .*{message}") as raised:
        rows(cursor, sql)
    assert raised.value.status_code == code
    assert rows(cursor, "SELECT 1") == [(1,)]
