"""Appends rows to a Quadlake table exactly once, over Arrow Flight. Needs pyarrow.

python append.py grpc://127.0.0.1:50051 [REQUEST_ID]
"""

import json
import sys
import time
import uuid
from typing import Any

import pyarrow as pa
from pyarrow import flight

# These say nothing about the rows, and the request id makes another try safe.
PASSING = (flight.FlightUnavailableError, flight.FlightTimedOutError, flight.FlightCancelledError)


def append(
    client: flight.FlightClient, table: str, rows: pa.Table, request_id: str, **options: str
) -> dict[str, Any]:
    """Returns once the rows are durable and visible. `options` are such as `mode="upsert"`."""
    named = {"request_id": request_id, **options}
    headers = [(f"quadlake-{k.replace('_', '-')}".encode(), v.encode()) for k, v in named.items()]
    call = flight.FlightCallOptions(headers=headers)
    pause = 0.1
    while True:
        try:
            writer, reader = client.do_put(
                flight.FlightDescriptor.for_path(table), rows.schema, call
            )
            with writer:
                writer.write_table(rows, max_chunksize=65_536)
                writer.done_writing()
                answer = reader.read()
            return dict(json.loads(answer.to_pybytes()))
        except PASSING:
            if pause > 30:
                raise
            time.sleep(pause)
            pause *= 2


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    address, request_id = sys.argv[1], sys.argv[2] if len(sys.argv) > 2 else str(uuid.uuid4())
    rows = pa.table(
        {"name": ["Paris", "Lyon"], "geometry": ["POINT(2.35 48.85)", "POINT(4.83 45.76)"]}
    )
    with flight.connect(address) as client:
        print(
            json.dumps(
                append(client, "places", rows, request_id, geometry="geometry", crs="EPSG:4326")
            )
        )
