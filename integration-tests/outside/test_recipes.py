"""Browsing a server as SQL tools do, and the recipes of docs/clients.md as they are printed."""

import re
from pathlib import Path
from typing import Any

import pytest
from adbc_driver_flightsql import dbapi
from pyarrow import flight


def recipe(heading: str, server: str) -> dict[str, Any]:
    """Runs the code under a heading, and gives its variables."""
    page = (Path(__file__).parents[2] / "docs/clients.md").read_text()
    code = re.findall(rf"### {heading}\n.*?```python\n(.*?)```", page, re.DOTALL)[0]
    with dbapi.connect(server, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.execute("SELECT name, geometry FROM grid WHERE id IN (1, 302) ORDER BY id")
        variables = {"cursor": cursor}
        exec(code, variables)
    return variables


def test_geopandas(server: str) -> None:
    frame = recipe("GeoPandas", server)["frame"]
    assert frame.crs.to_epsg() == 3857
    assert list(frame.geometry.to_wkt()) == ["POINT (0 1)", "POINT (1 2)"]


def test_polars(server: str) -> None:
    frame = recipe("Polars", server)["frame"]
    assert frame["name"].to_list() == ["p1", "p302"]
    assert frame["geometry"].bin.size().to_list() == [21, 21]


def test_duckdb(server: str) -> None:
    pytest.importorskip("duckdb_extensions").import_extension("spatial")
    assert recipe("DuckDB", server)["rows"] == [("p1", 0.0), ("p302", 1.0)]


def test_a_tool_can_list_tables_and_their_columns(server: str) -> None:
    with dbapi.connect(server, autocommit=True) as connection:
        [catalog] = connection.adbc_get_objects().read_all().to_pylist()
    [table] = catalog["catalog_db_schemas"][0]["db_schema_tables"]
    columns = [(c["column_name"], c["xdbc_type_name"]) for c in table["table_columns"]]
    assert table["table_name"] == "grid"
    assert columns == [("id", "BIGINT"), ("name", "VARCHAR"), ("geometry", "GEOMETRY")]


@pytest.mark.parametrize(
    ("command", "columns", "rows"),
    [
        ("PrimaryKeys", 6, 0),
        ("ImportedKeys", 13, 0),
        ("ExportedKeys", 13, 0),
        ("CrossReference", 13, 0),
        ("XdbcTypeInfo", 19, 14),
    ],
)
def test_keys_and_types(client: flight.FlightClient, command: str, columns: int, rows: int) -> None:
    # A protobuf Any that has only its type.
    url = f"type.googleapis.com/arrow.flight.protocol.sql.CommandGet{command}".encode()
    info = client.get_flight_info(flight.FlightDescriptor.for_command(bytes([10, len(url)]) + url))
    table = client.do_get(info.endpoints[0].ticket).read_all()
    assert (table.schema, table.shape) == (info.schema, (rows, columns))
