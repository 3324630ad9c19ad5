"""Results stream, and a query that nobody waits for stops."""

import time
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pytest
from adbc_driver_flightsql import DatabaseOptions, dbapi
from pyarrow import flight
from sample import command, field

ENDLESS_ROWS = "SELECT * FROM generate_series(1, 1000000000000000)"
ENDLESS_WORK = "SELECT sum(value % 7) FROM generate_series(1, 1000000000000000)"


def start(client: flight.FlightClient, sql: str) -> flight.FlightInfo:
    return client.get_flight_info(command("CommandStatementQuery", field(1, sql.encode())))


def cancel(client: flight.FlightClient, info: flight.FlightInfo) -> bool:
    [result] = client.do_action(flight.Action("CancelFlightInfo", field(1, info.serialize())))
    return result.body.to_pybytes() == b"\x08\x01"


@pytest.fixture
def is_busy(grid_server: tuple[str, int]) -> Callable[[], bool]:
    def ticks() -> int:
        fields = Path(f"/proc/{grid_server[1]}/stat").read_text().split()
        return int(fields[13]) + int(fields[14])

    def is_busy() -> bool:
        before = ticks()
        time.sleep(0.4)
        return ticks() > before

    return is_busy


def eventually(condition: Callable[[], bool]) -> bool:
    return any(condition() for _ in range(50))


def test_rows_arrive_as_the_client_reads(
    client: flight.FlightClient, is_busy: Callable[[], bool]
) -> None:
    reader = client.do_get(start(client, ENDLESS_ROWS).endpoints[0].ticket)
    assert reader.read_chunk().data[0][0].as_py() == 1
    assert eventually(lambda: not is_busy())
    reader.cancel()


def test_dropping_the_stream_stops_the_work(
    client: flight.FlightClient, is_busy: Callable[[], bool]
) -> None:
    reader = client.do_get(start(client, ENDLESS_WORK).endpoints[0].ticket)
    assert eventually(is_busy)
    reader.cancel()
    assert eventually(lambda: not is_busy())


def test_cancel_flight_info_stops_the_work(
    client: flight.FlightClient, is_busy: Callable[[], bool]
) -> None:
    info = start(client, ENDLESS_WORK)
    reader = client.do_get(info.endpoints[0].ticket)
    assert eventually(is_busy)
    assert cancel(client, info)
    with pytest.raises(flight.FlightCancelledError, match="the query was cancelled"):
        # In `read_all`, pyarrow turns this error into a KeyboardInterrupt.
        reader.read_chunk()
    assert eventually(lambda: not is_busy())
    assert not cancel(client, info)


def test_tickets_of_short_queries_wait_for_their_client(client: flight.FlightClient) -> None:
    counts = range(0, 40_000, 1000)
    infos = [start(client, f"SELECT * FROM grid WHERE id < {count}") for count in counts]
    cancelled = start(client, "SELECT 1")
    assert cancel(client, cancelled)
    for count, info in list(zip(counts, infos, strict=True))[::-1] * 2:
        ids = client.do_get(info.endpoints[0].ticket).read_all()["id"].to_pylist()
        assert sorted(ids) == list(range(count))
    with pytest.raises(flight.FlightCancelledError):
        client.do_get(cancelled.endpoints[0].ticket).read_all()
    failing = start(client, "SELECT 1 / (id - 7) FROM grid WHERE id < 9")
    with pytest.raises(pa.ArrowInvalid, match="by zero"):
        client.do_get(failing.endpoints[0].ticket).read_all()


def test_a_query_cancelled_early_never_starts(client: flight.FlightClient) -> None:
    info = start(client, ENDLESS_WORK)
    assert cancel(client, info)
    with pytest.raises(flight.FlightCancelledError):
        client.do_get(info.endpoints[0].ticket).read_all()


def test_a_window_is_answered_beside_endless_work(client: flight.FlightClient) -> None:
    readers = [client.do_get(start(client, ENDLESS_WORK).endpoints[0].ticket) for _ in range(4)]
    window = client.do_get(flight.Ticket('{"table": "grid", "bbox": [0, 0, 1, 1]}')).read_all()
    for reader in readers:
        reader.cancel()
    assert window.num_rows == 4


def test_a_ticket_can_be_redeemed_twice(client: flight.FlightClient) -> None:
    ticket = start(client, "SELECT 7 AS n").endpoints[0].ticket
    for _ in range(2):
        assert client.do_get(ticket).read_all().to_pylist() == [{"n": 7}]


@pytest.mark.parametrize("value", ["{}", "[{}]", "arrow_cast({}, 'Utf8View')"])
def test_uneven_rows_fit_the_usual_message_limit(server: str, value: str) -> None:
    text = "repeat('x', CASE WHEN value <= 8 THEN 1500000 ELSE 1 END)"
    limit = {DatabaseOptions.WITH_MAX_MSG_SIZE.value: str(4 << 20)}
    with dbapi.connect(server, limit, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.execute(f"SELECT value, {value.format(text)} FROM generate_series(1, 5000)")
        table: pa.Table = cursor.fetch_arrow_table()
    assert table["value"].to_pylist() == list(range(1, 5001))
    assert table.nbytes > 12_000_000
