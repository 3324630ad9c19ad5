"""How many rows a call is timed on: enough that the function counts, and not the round trip.

Only the peers decide it. A call gets the smallest table on which the better of them takes
`ENOUGH`. If there is none, the query reads the largest as often as that needs, up to `MOST_PASSES`.
"""

import math
import re
import time
from dataclasses import dataclass

from benchmarks.functions.peers import REFUSALS, Run
from benchmarks.functions.tables import GEOMETRY, TEXT, Kind

ENOUGH = 0.040
MOST_PASSES = 32
# A peer that takes this many times as long as the other, and over a third of ENOUGH, has lost.
LOST = 3


@dataclass(frozen=True, order=True)
class Timing:
    seconds: float
    count: int


@dataclass(frozen=True)
class Case:
    call: str
    kind: Kind
    rows: int
    passes: int = 1

    def sql(self) -> str:
        source = f"{self.kind.name}_{self.rows}"
        if self.passes > 1:
            columns = ", ".join(f'"{name}"' for name in columns_in(self.call))
            passes = [f"SELECT {columns} FROM {source}"] * self.passes
            source = f"({' UNION ALL '.join(passes)}) AS t"
        return f"SELECT count({self.call}) FROM {source}"


def columns_in(call: str) -> list[str]:
    return [name for name in (*GEOMETRY, *TEXT, "wkb", "x", "y") if re.search(rf"\b{name}\b", call)]


def timed(run: Run, sql: str) -> Timing:
    began = time.perf_counter()
    count = run(sql)[0][0].as_py()
    return Timing(time.perf_counter() - began, count)


def least(timings: dict[str, Timing]) -> float:
    return min(timing.seconds for timing in timings.values())


def with_second_runs(
    sql: str, peers: dict[str, Run], first: dict[str, Timing]
) -> dict[str, Timing]:
    """The faster of two runs, for the peers that might be the better."""
    close = [name for name, timing in first.items() if timing.seconds < 1.5 * least(first)]
    return {name: min(first[name], timed(peers[name], sql)) for name in close}


def size(call: str, kind: Kind, ours: Run, peers: dict[str, Run]) -> tuple[Case, dict[str, Timing]]:
    """The case, and a timing of it by each peer that has the function and is not far behind."""
    case = Case(call, kind, kind.rows[0])
    count, timings = timed(ours, case.sql()).count, {}
    for name, run in peers.items():
        try:
            # One that gives NULL for other rows does other work. This also warms it up.
            if timed(run, case.sql()).count == count:
                timings[name] = timed(run, case.sql())
        except REFUSALS:
            continue
    sizes = kind.rows[:-1] if set(columns_in(call)) & set(TEXT) else kind.rows
    while timings:
        if least(timings) >= ENOUGH:
            timings = with_second_runs(case.sql(), peers, timings)
        if (best := least(timings)) >= ENOUGH:
            break
        if case.rows < sizes[-1]:
            case = Case(call, kind, sizes[sizes.index(case.rows) + 1])
        elif case.passes < MOST_PASSES:
            passes = math.ceil(1.2 * case.passes * ENOUGH / best)
            case = Case(call, kind, case.rows, min(passes, MOST_PASSES))
        else:
            return case, with_second_runs(case.sql(), peers, timings)
        lost = max(LOST * best, ENOUGH / 3)
        names = [name for name, timing in timings.items() if timing.seconds < lost]
        timings = {name: timed(peers[name], case.sql()) for name in names}
    return case, timings
