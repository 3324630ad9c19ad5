"""pyarrow.flight against a real server: tickets, listings and uploads."""

import json
import subprocess
import sys

import pyarrow as pa
import pytest
from pyarrow import flight
from sample import GRID_SIDE, put


def get(client: flight.FlightClient, **ticket: object) -> pa.Table:
    return client.do_get(flight.Ticket(json.dumps(ticket))).read_all()


@pytest.mark.parametrize(
    "bbox", [(3, 4, 3, 4), (0.5, 0.5, 2, 3), (-9, -9, -1, -1), (10, -5, 290.5, 1000)]
)
def test_a_ticket_gives_the_rows_in_its_box(
    client: flight.FlightClient, bbox: tuple[float, float, float, float]
) -> None:
    xmin, ymin, xmax, ymax = bbox
    expected = [
        x * GRID_SIDE + y
        for x in range(GRID_SIDE)
        for y in range(GRID_SIDE)
        if xmin <= x <= xmax and ymin <= y <= ymax
    ]
    table = get(client, table="grid", bbox=bbox)

    assert sorted(table["id"].to_pylist()) == expected
    assert table.schema.types == [pa.int64(), pa.string(), pa.binary()]
    assert table.schema.field("geometry").metadata[b"ARROW:extension:name"] == b"geoarrow.wkb"


def test_a_ticket_picks_columns(client: flight.FlightClient) -> None:
    table = get(client, table="grid", bbox=[0, 2, 0, 2], columns=["name", "id"])
    assert (table.column_names, table.to_pylist()) == (["name", "id"], [{"name": "p2", "id": 2}])


@pytest.mark.parametrize(
    ("ticket", "message"),
    [
        ('{"table": "nowhere", "bbox": [0, 0, 1, 1]}', "there is no table named nowhere"),
        ('{"table": "grid", "bbox": [0, 0, 1]}', "invalid length 3"),
        ('{"table": "grid", "bbox": [1, 0, 0, 1]}', "min <= max"),
        ('{"table": "grid", "box": [0, 0, 1, 1]}', "unknown field `box`"),
        ('{"table": "grid", "bbox": [0, 0, 1, 1], "columns": ["x"]}', 'no column "x"'),
        ("SELECT 1", "the ticket is not of the form"),
        ("", "the ticket is not of the form"),
    ],
)
def test_a_bad_ticket_says_why(client: flight.FlightClient, ticket: str, message: str) -> None:
    with pytest.raises(pa.ArrowException, match=message):
        client.do_get(flight.Ticket(ticket)).read_all()


def test_listed_flights_can_be_fetched(client: flight.FlightClient) -> None:
    [info] = [info for info in client.list_flights() if info.descriptor.path == [b"grid"]]
    table = client.do_get(info.endpoints[0].ticket).read_all()

    assert table.num_rows == GRID_SIDE**2
    assert table.schema.equals(info.schema, check_metadata=True)
    assert client.get_schema(info.descriptor).schema == info.schema


def test_put_creates_and_then_appends(client: flight.FlightClient) -> None:
    assert put(client, "numbers", pa.table({"n": [1, 2]})) == 2
    assert put(client, "numbers", pa.table({"n": [3]})) == 1
    with pytest.raises(pa.ArrowException, match="other"):
        put(client, "numbers", pa.table({"other": ["x"]}))

    assert sorted(get(client, table="numbers")["n"].to_pylist()) == [1, 2, 3]
    with pytest.raises(pa.ArrowException, match="geometry"):
        get(client, table="numbers", bbox=[0, 0, 1, 1])


def test_put_cannot_leave_the_warehouse(client: flight.FlightClient) -> None:
    with pytest.raises(pa.ArrowInvalid, match="name"):
        put(client, "../outside", pa.table({"n": [1]}))


BROKEN_UPLOAD = """
import os, sys, time
import pyarrow as pa
from pyarrow import flight

client = flight.connect(sys.argv[1])
table = pa.table({"n": [2]})
options = flight.FlightCallOptions(timeout=float(sys.argv[2]))
writer, _ = client.do_put(flight.FlightDescriptor.for_path(sys.argv[3]), table.schema, options)
writer.write_table(table)
time.sleep(0.6)
os._exit(0)
"""


@pytest.mark.parametrize(("name", "timeout"), [("hung_up", "60"), ("timed_out", "0.3")])
def test_a_broken_upload_commits_nothing(
    server: str, client: flight.FlightClient, name: str, timeout: str
) -> None:
    put(client, name, pa.table({"n": [1]}))
    subprocess.run([sys.executable, "-c", BROKEN_UPLOAD, server, timeout, name], check=True)
    put(client, name, pa.table({"n": [3]}))

    assert sorted(get(client, table=name)["n"].to_pylist()) == [1, 3]
