"""Many copies of an extract in one file, each with ids of its own."""

import json
import subprocess
import tempfile
from pathlib import Path

from benchmarks.data import made

KINDS = ["nodes", "ways", "relations"]

# In nanodegrees. They are not round, so that no two copies share the last digits of a coordinate.
STEP_EAST, STEP_SOUTH = 1_013_377_100, 1_007_919_300
COLUMNS = 10

Command = list[str | Path]


def output(command: Command) -> str:
    return subprocess.check_output(command, text=True)


def entity_counts(osmium: Path, path: Path) -> list[int]:
    counts = json.loads(output([osmium, "fileinfo", "-e", "-j", path]))["data"]["count"]
    return [counts[kind] for kind in KINDS]


def varint(number: int) -> bytes:
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    """The number, and where it ends."""
    if data[at] < 128:
        return data[at], at + 1
    higher, end = read_varint(data, at + 1)
    return higher << 7 | data[at] & 127, end


def move(path: Path, east: int, north: int) -> None:
    """Gives each block of an uncompressed file of osmium's a `lat_offset` and a `lon_offset`."""
    offsets = varint(19 << 3) + varint(north) + varint(20 << 3) + varint(east)
    data, at = path.read_bytes(), 0
    with path.open("wb") as file:
        while at < len(data):
            # A header has a name and its blob's size, and the blob has only a raw block.
            name = data[at + 4 : at + 7 + data[at + 5]]
            size, start = read_varint(data, at + 4 + len(name))
            at = start + size
            block = data[read_varint(data, start + 1)[1] : at] + offsets * (b"OSMData" in name)
            blob = b"\x0a" + varint(len(block)) + block
            header = name + varint(len(blob))
            file.write(len(header).to_bytes(4, "big") + header + blob)


def multiply(osmium: Path, source: Path, shifts: list[tuple[int, int]], target: Path) -> None:
    # Members that an extract lacks take up ids too.
    strides = [count + 1_000_000 for count in entity_counts(osmium, source)]
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        parts = [Path(folder, f"{copy}.osm.pbf") for copy in range(len(shifts))]
        for copy, part in enumerate(parts):
            starts = ",".join(str(copy * stride + 1) for stride in strides)
            flags = ["--start-id", starts, "-f", "pbf,pbf_compression=none", "-o"]
            output([osmium, "renumber", source, *flags, part])
            move(part, *shifts[copy])
        output([osmium, "merge", *parts, "--overwrite", "-o", target])


def copies_of(osmium: Path, extract: Path, copies: int, data: Path, apart: bool) -> Path:
    """Copies that are `apart` lie about a degree from each other, and the others in one place."""

    def write(target: Path) -> None:
        # osmium holds buffers for each file that it merges.
        if copies > 100 and copies % 10 == 0:
            source = copies_of(osmium, extract, copies // 10, data, apart)
            places = [(copy * COLUMNS, 0) for copy in range(10)]
        else:
            source, places = extract, [(copy % COLUMNS, copy // COLUMNS) for copy in range(copies)]
        shifts = [(apart * x * STEP_EAST, -apart * y * STEP_SOUTH) for x, y in places]
        multiply(osmium, source, shifts, target)

    return made(data / f"{copies}-{'apart-' * apart}{extract.name}", write)
