"""Tables and a chart from the results of a race.

Usage: python -m benchmarks.report RESULTS.json [--chart FILE.svg]
"""

import argparse
import json
from collections.abc import Callable, Iterable
from pathlib import Path

from benchmarks.engines.registry import ENGINES, is_peer
from benchmarks.model import Result
from benchmarks.suites.spatialbench import ROUND_TRIP

Row = dict[str, Result]
TITLES = {
    "spatialbench": "SpatialBench",
    "windows": "Windows",
    "crowd": "Windows from 16 clients while a join runs",
    "write": "Sorted write",
    "joins": "Other joins",
    "load": "Loads",
}


def markdown(results: list[Result]) -> str:
    sections = []
    for suite, title in TITLES.items():
        rows = _rows(result for result in results if result.suite == suite)
        if not rows:
            continue
        sections.append(f"### {title}\n\n{_times(rows, 'warm')}")
        if suite in ("spatialbench", "windows", "joins"):
            sections.append(f"The first run in a fresh process:\n\n{_times(rows, 'first')}")
        sections.append(f"Peak resident memory, MB:\n\n{_table(rows, _megabytes)}")
        if notes := _notes(rows):
            sections.append(notes)
    if faults := [f"- {r.case}, {r.engine}: {fault}" for r in results if (fault := fault_of(r))]:
        sections.append("### Failures and wrong answers\n\n" + "\n".join(faults))
    return "\n\n".join(sections)


def fault_of(result: Result) -> str | None:
    return result.error or (result.check if result.check.startswith("wrong") else None)


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def cell(result: Result, measure: str) -> str:
    if result.stopped_after:
        return f"> {duration(result.stopped_after)}"
    if result.error:
        return "failed"
    mark = "" if result.check == "right" or result.suite == "load" else result.check.split(":")[0]
    return duration(getattr(result, measure)) + (f" ({mark})" if mark else "")


def chart(results: list[Result], path: Path) -> None:
    """One bar a case: how many times faster Quadlake is than the best peer."""
    from matplotlib.figure import Figure

    ratios = {}
    for suite in [name for name in TITLES if name != "load"]:
        for case, row in _rows(result for result in results if result.suite == suite).items():
            ours, theirs = _ours(row, "warm"), _best_peer(row, "warm")
            if ours and theirs and case != ROUND_TRIP:
                ratios[f"{suite} {case}"] = theirs / ours
    figure = Figure((8, 1 + 0.24 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    colours = ["#2a7f62" if ratio >= 1 else "#b5482a" for ratio in ratios.values()]
    bars = axes.barh(list(ratios), [ratio - 1 for ratio in ratios.values()], left=1, color=colours)
    axes.bar_label(
        bars,
        [f"{ratio:.2g}x" if ratio < 10 else f"{ratio:.0f}x" for ratio in ratios.values()],
        padding=3,
    )
    axes.set_xscale("log")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.margins(x=0.12, y=0.01)
    axes.invert_yaxis()
    axes.set_xlabel("the best peer's time divided by Quadlake's")
    figure.savefig(path)


def _rows(results: Iterable[Result]) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for result in results:
        rows.setdefault(result.case, {})[result.engine] = result
    return rows


def _ours(row: Row, measure: str, engine: str = "quadlake") -> float | None:
    return getattr(row[engine], measure) if engine in row and not fault_of(row[engine]) else None


def _best_peer(row: Row, measure: str, only_parquet: bool = False) -> float | None:
    """A peer that was stopped counts as if it had finished then."""
    times = [
        getattr(result, measure) or result.stopped_after
        for engine, result in row.items()
        if is_peer(engine) and not result.error and ENGINES[engine].reads_parquet >= only_parquet
    ]
    return min(filter(None, times), default=None)


def _ratio(theirs: float | None, ours: float | None) -> str:
    return f"{theirs / ours:.2f}x" if theirs and ours else ""


def _times(rows: dict[str, Row], measure: str) -> str:
    def ratios(row: Row, only_parquet: bool) -> str:
        best = _best_peer(row, measure, only_parquet)
        ours = [_ours(row, measure, engine) for engine in row if not is_peer(engine)]
        return ", ".join(filter(None, (_ratio(best, one) for one in ours)))

    suite = next(result.suite for row in rows.values() for result in row.values())
    extra: dict[str, Callable[[Row], str]] = {
        "against the best peer": lambda row: ratios(row, False),
        "against the best on Parquet": lambda row: ratios(row, True),
    }
    text = _table(rows, lambda result: cell(result, measure), None if suite == "load" else extra)
    queries = [row for case, row in rows.items() if case != ROUND_TRIP]
    ours = [_ours(row, measure) for row in queries]
    theirs = [_best_peer(row, measure) for row in queries]
    if suite == "spatialbench" and queries and all(ours):
        total = sum(filter(None, ours))
        text += f"\n\nIn total Quadlake takes {duration(total)}"
        if all(theirs):
            best = sum(filter(None, theirs))
            text += f", and the best peer on each query {duration(best)}: {_ratio(best, total)}"
        text += "."
    return text


def _megabytes(result: Result) -> str:
    return f"{result.peak_bytes / 1e6:.0f}" if result.peak_bytes else ""


def _notes(rows: dict[str, Row]) -> str:
    noted = {
        name: {
            engine: Result(result.suite, name, engine, warm=result.notes.get(name))
            for engine, result in row.items()
        }
        for row in rows.values()
        for any_result in row.values()
        for name in any_result.notes
    }
    return _table(noted, lambda note: f"{note.warm:.4g}" if note.warm else "") if noted else ""


def _table(
    rows: dict[str, Row],
    show: Callable[[Result], str],
    extra: dict[str, Callable[[Row], str]] | None = None,
) -> str:
    engines = [name for name in ENGINES if any(name in row for row in rows.values())]
    more = extra if extra and any(map(is_peer, engines)) else {}
    lines = [["", *engines, *more], ["---"] + ["---:"] * (len(engines) + len(more))]
    for case, row in rows.items():
        cells = [show(row[engine]) if engine in row else "" for engine in engines]
        lines.append([case, *cells, *(column(row) for column in more.values())])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints the tables of a saved race.")
    parser.add_argument("results", type=Path)
    parser.add_argument("--chart", type=Path, help="also draw the ratios, as SVG or PNG")
    arguments = parser.parse_args()
    saved = json.loads(arguments.results.read_text())
    results = [Result(**result) for result in saved["results"]]
    versions = ", ".join(f"{name} {version}" for name, version in saved["versions"].items())
    print(f"{saved['machine']}; {versions}.\n\n{markdown(results)}")
    if arguments.chart:
        chart(results, arguments.chart)


if __name__ == "__main__":
    main()
