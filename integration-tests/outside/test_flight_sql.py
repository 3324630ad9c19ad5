"""The calls of Flight SQL that ADBC does not make, but JDBC and ODBC tools do."""

import pyarrow as pa
import pytest
from pyarrow import flight
from sample import command

READ_ONLY, BULK_INGESTION, CAN_CREATE_TABLES = 3, 10, 502


def answer(client: flight.FlightClient, name: str) -> pa.Table:
    info = client.get_flight_info(command(name))
    rows = client.do_get(info.endpoints[0].ticket).read_all()
    assert rows.schema == info.schema == client.get_schema(command(name)).schema
    return rows


@pytest.mark.parametrize(
    ("name", "column", "has_rows"),
    [
        ("Catalogs", "catalog_name", True),
        ("DbSchemas", "db_schema_name", True),
        ("Tables", "table_name", True),
        ("TableTypes", "table_type", True),
        ("XdbcTypeInfo", "type_name", True),
        ("PrimaryKeys", "key_name", False),
        ("ExportedKeys", "fk_key_name", False),
        ("ImportedKeys", "fk_key_name", False),
        ("CrossReference", "fk_key_name", False),
    ],
)
def test_each_metadata_command_is_answered(
    client: flight.FlightClient, name: str, column: str, has_rows: bool
) -> None:
    assert (len(answer(client, f"CommandGet{name}")[column]) > 0) == has_rows


def test_the_server_says_what_it_can_do(client: flight.FlightClient) -> None:
    rows = answer(client, "CommandGetSqlInfo").to_pylist()
    info = {row["info_name"]: row["value"] for row in rows}
    assert [info[key] for key in (READ_ONLY, BULK_INGESTION, CAN_CREATE_TABLES)] == [
        False,
        True,
        True,
    ]
    assert {action.type for action in client.list_actions()} == {
        "CreatePreparedStatement",
        "ClosePreparedStatement",
        "CancelFlightInfo",
        "CancelQuery",
    }
