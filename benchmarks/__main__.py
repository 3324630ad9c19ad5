"""Makes the data, races Quadlake against its peers, checks every answer and prints the ratios."""

import argparse
import json
import os
import platform
import signal
import sys
from dataclasses import asdict
from pathlib import Path

import psutil

from benchmarks import report
from benchmarks.data import Data
from benchmarks.engines.registry import ENGINES, is_peer
from benchmarks.model import Case, Result, Settings
from benchmarks.race import Race
from benchmarks.suites import joins, spatialbench, windows, write

SUITES = ["spatialbench", "windows", "write", "joins", "crowd"]


def path(text: str) -> Path:
    return Path(text).absolute()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--quadlake", type=path, default="target/release/quadlake", help="the binary")
    add("--data", type=path, default="target/benchmarks", help="keeps the generated files")
    add("--layouts", type=path, help="keeps the engines' layouts (default: in the data folder)")
    add("--zone", type=path, help="SpatialBench's zone table, as Parquet")
    add("--spatialbench", type=path, help="a folder with queries.sql and answers/qN.csv for SF1")
    add("--gis", type=path, help="the bin folder of GDAL and PostGIS; without it they do not run")
    add("--footprints", type=path, help="a GeoParquet file to use instead of generated footprints")
    add("--footprint-rows", type=int, default=3_200_000)
    add("--scale", type=float, default=1, help="SpatialBench's scale factor")
    add("--suites", nargs="+", choices=SUITES, default=SUITES)
    add("--engines", nargs="+", choices=ENGINES, default=list(ENGINES))
    add("--cases", nargs="+", metavar="NAME", help="only these, such as q10 20m lines_zones")
    add("--repeats", type=int, default=3, help="warm runs after the first")
    add("--timeout", type=float, default=60, help="seconds for one run")
    add("--workers", type=int, default=0, help="Quadlake worker processes")
    add("--memory-limit", help="Quadlake's limit, such as 512MB")
    add("--row-group-size", type=int, help="rows, instead of Quadlake's default")
    add("--reload", nargs="+", choices=ENGINES, default=[], help="make these layouts anew")
    add("--load-only", action="store_true", help="make the data and the layouts, then stop")
    add("--json", type=path, help="save the results, for python -m benchmarks.report")
    return parser.parse_args()


def chosen_cases(arguments: argparse.Namespace, data: Data) -> list[Case]:
    suites = {
        "spatialbench": lambda: spatialbench.cases(data, arguments.spatialbench, arguments.repeats),
        "windows": lambda: windows.cases(data),
        "write": lambda: write.cases(data, arguments.repeats),
        "joins": lambda: joins.cases(data, arguments.repeats),
        "crowd": lambda: windows.crowd_cases(data),
    }
    cases = [case for suite in arguments.suites for case in suites[suite]()]
    if unknown := set(arguments.cases or ()) - {case.name for case in cases}:
        raise SystemExit(f"these suites have no case {', '.join(sorted(unknown))}")
    return [case for case in cases if not arguments.cases or case.name in arguments.cases]


def save(race: Race, results: list[Result], to: Path) -> None:
    memory = psutil.virtual_memory().total / 2**30
    machine = f"{os.cpu_count()} {platform.machine()} cores, {memory:.0f} GiB"
    saved = {
        "machine": machine,
        "arguments": sys.argv[1:],
        "versions": race.versions,
        "results": [asdict(result) for result in results],
    }
    to.write_text(json.dumps(saved, indent=1))


def main() -> int:
    # Unwinding stops the engines.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    given = parse_arguments()
    data = Data(given.data, given.zone, given.scale, given.footprints, given.footprint_rows)
    settings = Settings(
        given.quadlake, given.gis, given.workers, given.memory_limit, given.row_group_size
    )
    engines = [name for name in given.engines if given.gis or not ENGINES[name].needs_gis]
    layouts = given.layouts or given.data / "layouts"
    race = Race(settings, data, layouts, engines, given.reload, given.timeout)
    cases = chosen_cases(given, data)
    for case in cases:
        race.load(case)
    # PyCanopy reads the source files.
    results = [load for load in race.loads.values() if load.engine != "pycanopy"]
    for case in [] if given.load_only else cases:
        finished = race.run(case)
        times = ", ".join(f"{one.engine} {report.cell(one, 'warm')}" for one in finished)
        print(f"{case.suite} {case.name}: {times}", file=sys.stderr)
        results += finished
        if given.json:
            save(race, results, given.json)
    print(report.markdown(results))
    ours = [result for result in results if not is_peer(result.engine)]
    return any(report.fault_of(result) or result.stopped_after for result in ours)


if __name__ == "__main__":
    sys.exit(main())
