"""Races a load of OpenStreetMap data against `osmium export` and QuackOSM."""

import argparse
import json
import os
import shutil
import signal
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from threading import Timer

from benchmarks.osm.inputs import KINDS, Command, copies_of, entity_counts, output

# With these, osmium writes each closed way once, as Quadlake does, and not as a line too.
AREA_TAGS = ["building", "landuse", "amenity", "leisure", "natural"]

QUACKOSM = """
import sys, quackosm
from duckdb_extensions import import_extension
import_extension("spatial")
quackosm.convert_pbf_to_parquet(sys.argv[1], working_directory=".", verbosity_mode="silent")
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_megabytes: float
    was_stopped: bool


def timed(command: Command, folder: Path, timeout: float) -> Run:
    """Runs a command in a folder that it empties first."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    start = time.perf_counter()
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, process_group=0
    ) as process:
        timer = Timer(timeout, os.killpg, [process.pid, signal.SIGKILL])
        timer.start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        timer.cancel()
    if status != 0 and seconds < timeout:
        raise SystemExit(f"{command[0]} failed")
    return Run(seconds, usage.ru_maxrss * 1024 / 1e6, status != 0)


def row_counts(quadlake: Path, folder: Path) -> list[int]:
    """Those of the features, the problems, and each kind of entity."""
    tables = ["osm", *(f"osm_{name}" for name in ["problems", *KINDS])]
    query = ", ".join(f"(SELECT count(*) FROM {table}) AS {table}" for table in tables)
    flags: Command = ["--warehouse", folder / "lake", "--format", "csv"]
    found = output([quadlake, "sql", *flags, f"SELECT {query}"])
    return [int(count) for count in found.split()[-1].split(",")]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.osm", description=__doc__)
    add = parser.add_argument
    add("extract", type=Path, help="a sorted .osm.pbf file")
    add("--copies", type=int, default=80)
    add("--apart", action="store_true", help="move the copies, so that they do not overlap")
    add("--quadlake", type=Path, default="target/release/quadlake", help="the binary")
    add("--memory-limit", default="2GiB", help="Quadlake's")
    add("--osmium", type=Path, default="osmium", help="the program")
    add("--quackosm", type=Path, help="a Python that has QuackOSM and duckdb-extension-spatial")
    add("--peers", nargs="*", default=["osmium", "osmium-tuned", "quackosm"])
    add("--data", type=Path, default="target/benchmarks", help="keeps the generated file")
    add("--repeats", type=int, default=3, help="runs, of which the median counts")
    add("--timeout", type=float, default=600, help="seconds after which a peer is stopped")
    return parser.parse_args()


def main() -> None:
    given = arguments()
    extract, quadlake, data = (p.absolute() for p in [given.extract, given.quadlake, given.data])
    osmium = Path(shutil.which(given.osmium) or given.osmium).absolute()
    source = copies_of(osmium, extract, given.copies, data, given.apart)
    rules = data / "osmium-export.json"
    rules.write_text(json.dumps({"area_tags": AREA_TAGS, "linear_tags": None}))
    load: Command = [quadlake, "--warehouse", "lake", "--memory-limit", given.memory_limit]
    commands: dict[str, Command] = {
        "quadlake": [*load, "ingest", "osm", source],
        "osmium": [osmium, "export", source, "-o", "out.geojsonseq"],
        "osmium-tuned": [osmium, "export", source, "-c", rules, "-f", "pg", "-o", "out.pg"],
    }
    if given.quackosm:
        commands["quackosm"] = [given.quackosm.absolute(), "-c", QUACKOSM, source]

    with tempfile.TemporaryDirectory(dir=data) as scratch:
        folder = Path(scratch, "run")
        timed([*load, "ingest", "osm", extract], folder, 600)
        expected = row_counts(quadlake, folder)[:2] + entity_counts(osmium, extract)
        runs: dict[str, list[Run]] = {
            name: [] for name in commands if name in ["quadlake", *given.peers]
        }
        for _ in range(given.repeats):
            for name, done in runs.items():
                if name == "quadlake":
                    done.append(timed(commands[name], folder, 3600))
                    if row_counts(quadlake, folder) != [n * given.copies for n in expected]:
                        raise SystemExit("the tables have the wrong numbers of rows")
                elif not any(run.was_stopped for run in done):
                    done.append(timed(commands[name], folder, given.timeout))

    ours = statistics.median(run.seconds for run in runs["quadlake"])
    print("| | seconds | peak MB | times Quadlake's time |\n| --- | --- | --- | --- |")
    for name, done in runs.items():
        seconds = statistics.median(run.seconds for run in done)
        over = ">" if done[-1].was_stopped else ""
        peak = max(run.peak_megabytes for run in done)
        print(f"| {name} | {over}{seconds:.1f} | {over}{peak:,.0f} | {over}{seconds / ours:.1f} |")


if __name__ == "__main__":
    main()
