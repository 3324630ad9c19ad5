"""The table that the client tests read, and the ways that they load one and ask for it."""

import json

import numpy as np
import pyarrow as pa
import shapely
from pyarrow import flight

GRID_SIDE = 300


def grid_table() -> pa.Table:
    """A point at each whole (x, y), with the id x * GRID_SIDE + y, in EPSG:3857."""
    ids = np.arange(GRID_SIDE**2)
    geometry = pa.field(
        "geometry",
        pa.binary(),
        metadata={
            "ARROW:extension:name": "geoarrow.wkb",
            "ARROW:extension:metadata": json.dumps({"crs": "EPSG:3857"}),
        },
    )
    points = shapely.to_wkb(shapely.points(ids // GRID_SIDE, ids % GRID_SIDE))
    schema = pa.schema([pa.field("id", pa.int64()), pa.field("name", pa.string()), geometry])
    return pa.table([ids, [f"p{i}" for i in ids], points], schema=schema)


def put(client: flight.FlightClient, name: str, table: pa.Table) -> int:
    """Appends to a table, and returns the rows that the server acknowledged."""
    writer, reader = client.do_put(flight.FlightDescriptor.for_path(name), table.schema)
    with writer:
        writer.write_table(table)
        writer.done_writing()
        acknowledgement = reader.read()
    return int(json.loads(acknowledgement.to_pybytes())["rows"])


def field(number: int, content: bytes) -> bytes:
    """A short protobuf field of bytes. pyarrow has no Flight SQL messages of its own."""
    length = len(content)
    varint = [length] if length < 128 else [length & 127 | 128, length >> 7]
    return bytes([number << 3 | 2, *varint]) + content


def command(name: str, fields: bytes = b"") -> flight.FlightDescriptor:
    """A command of Flight SQL."""
    kind = f"type.googleapis.com/arrow.flight.protocol.sql.{name}"
    return flight.FlightDescriptor.for_command(field(1, kind.encode()) + field(2, fields))
