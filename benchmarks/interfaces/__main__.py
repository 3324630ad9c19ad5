"""Times every feature through each interface that offers it, and compares their answers."""

import argparse
import statistics
import sys
import tempfile
import time
import zlib
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pyogrio
import rasterio
from matplotlib.image import imread

from benchmarks.answers import difference, plain_rows
from benchmarks.interfaces import features
from benchmarks.interfaces.clients import Adbc, CommandLine, Flight, Grpc
from benchmarks.interfaces.inputs import Inputs
from benchmarks.model import Rows
from benchmarks.server import Server, serving

INTERFACES = ["embedded", "`--server`", "ADBC", "Flight", "gRPC"]


def digest(answer: object) -> Rows:
    """What does not depend on the order of rows, or on how an interface spells geometry."""
    if isinstance(answer, list):
        return [(name,) for name in sorted(answer)]
    if isinstance(answer, Path) and answer.suffix == ".png":
        # Overlaps are blended in the order of arrival.
        return [(*imread(answer).shape, round(float(imread(answer).mean()), 2))]
    if isinstance(answer, Path) and answer.suffix == ".tif":
        with rasterio.open(answer) as image:
            return [(*image.shape, zlib.crc32(image.read()))]
    if isinstance(answer, Path):
        is_parquet = answer.suffix == ".parquet"
        answer = pq.read_table(answer) if is_parquet else pyogrio.read_arrow(answer)[1]
    assert isinstance(answer, pa.Table)
    numbers = [c for c in answer.columns if c.type in (pa.int64(), pa.float64())]
    return [(len(answer), *(float(pc.sum(column, min_count=0).as_py()) for column in numbers))]


def measure(
    feature: features.Feature, client: object, server: Server, runs: int
) -> tuple[float, Rows]:
    """The median time in milliseconds, and the answers."""
    times, answers = [], []
    for run in range(runs):
        feature.prepare()
        arguments, began = feature.arguments(run), time.perf_counter()
        answer = getattr(client, feature.method)(*arguments)
        times.append(time.perf_counter() - began)
        answers += plain_rows(server.sql(feature.outcome)) if feature.outcome else digest(answer)
    return 1000 * statistics.median(times), answers


def race(given: argparse.Namespace, rows: int) -> dict[str, list[float | None]]:
    """For each feature, the time of each interface."""
    times: dict[str, list[float | None]] = {}
    with tempfile.TemporaryDirectory(dir=given.folder) as folder:
        inputs = Inputs(Path(folder).resolve(), rows, given.seed, given.runs)
        flags = ["--no-compaction", "--allow-source", str(inputs.folder)]
        with (
            serving(given.quadlake, inputs.folder, *flags) as server,
            closing(Adbc(server)) as adbc,
        ):
            embedded = CommandLine(given.quadlake, "--warehouse", server.warehouse)
            remote = CommandLine(given.quadlake, "--server", server.address)
            clients = [embedded, remote, adbc, Flight(server), Grpc(server)]
            for feature in features.reads(inputs, server) + features.writes(inputs, server):
                if given.only and not any(word in feature.name for word in given.only):
                    continue
                times[feature.name], first = [], None
                for name, client in zip(INTERFACES, clients, strict=True):
                    taken = None
                    if hasattr(client, feature.method):
                        taken, answers = measure(feature, client, server, given.runs)
                        first = first or answers
                        if wrong := difference(answers, first):
                            raise SystemExit(f"{feature.name}, {rows} rows, {name}: {wrong}")
                    times[feature.name].append(taken)
    return times


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.interfaces", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, required=True, help="of the inputs")
    add("--quadlake", type=Path, default="target/release/quadlake", help="the binary")
    add("--rows", type=int, nargs="+", default=[100, 1_000_000], help="the sizes")
    add("--runs", type=int, default=3, help="of which the median counts")
    add("--only", nargs="+", metavar="WORD", help="the features whose names have one of these")
    add("--folder", type=Path, help="where the inputs and the warehouse go")
    given = parser.parse_args()

    sizes = [race(given, rows) for rows in given.rows]
    print(f"Milliseconds on {' / '.join(f'{rows:,}' for rows in given.rows)} rows", file=sys.stderr)
    print(f"| | {' | '.join(INTERFACES)} |\n| --- |{' ---: |' * len(INTERFACES)}")
    for name in sizes[0]:
        cells = [
            " / ".join(f"{ms:,.{int(ms < 10)}f}" for ms in cell if ms is not None)
            for cell in zip(*(times[name] for times in sizes), strict=True)
        ]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
