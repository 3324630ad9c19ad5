"""Brings answers to one form, and compares them."""

import csv
import math
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

from benchmarks.model import Rows, Value

RELATIVE_TOLERANCE = 1e-6
ABSOLUTE_TOLERANCE = 1e-9


class Seconds(float):
    """A duration. Some engines average one in its column's unit, here milliseconds."""

    TOLERANCE = 1e-3


def plain_rows(answer: Any) -> Rows:
    """Rows of numbers and text, with durations as seconds."""
    if not isinstance(answer, list):
        answer = zip(*(column.to_pylist() for column in answer.columns), strict=True)
    return [tuple(map(_plain, row)) for row in answer]


def window_digest(answer: Any) -> Rows:
    """The number of footprints, and the sum of their ids."""
    if isinstance(answer, list):
        ids = [row[0] for row in answer]
    else:
        ids = answer["building_id"].to_pylist()
    return [(len(ids), sum(ids))]


def read_csv(path: Path) -> Rows:
    with path.open(encoding="utf-8", newline="") as stream:
        return [tuple(value or None for value in row) for row in list(csv.reader(stream))[1:]]


def difference(got: Rows, expected: Rows) -> str | None:
    """The first difference, comparing rows in order and columns by position."""
    if len(got) != len(expected):
        return f"{len(got)} rows, not {len(expected)}"
    for number, (row, right) in enumerate(zip(got, expected, strict=True), 1):
        if len(row) != len(right) or not all(map(_same, row, right)):
            return f"row {number} is {row}, not {right}"
    return None


def _plain(value: Any) -> Value:
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, timedelta):
        return Seconds(value.total_seconds())
    if hasattr(value, "nanoseconds"):
        return Seconds((value.months * 30 + value.days) * 86_400 + value.nanoseconds / 1e9)
    if isinstance(value, Decimal):
        return int(value) if value.as_tuple().exponent == 0 else float(value)
    return value if isinstance(value, float | int | None) else str(value)


def _same(got: Value, expected: Value) -> bool:
    if got is None or expected is None or isinstance(got, str):
        return got == expected
    if isinstance(got, int):
        return got == Decimal(expected)
    is_duration = isinstance(got, Seconds) or isinstance(expected, Seconds)
    tolerance = Seconds.TOLERANCE if is_duration else ABSOLUTE_TOLERANCE
    return math.isclose(got, float(expected), rel_tol=RELATIVE_TOLERANCE, abs_tol=tolerance)
