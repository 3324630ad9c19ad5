"""The sorted write of the footprints."""

from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.data import Data
from benchmarks.model import Case, Load, Request, Rows, Window

ENGINES = ("quadlake", "duckdb-parquet", "sedonadb", "gdal")
SIDES = ("xmin", "ymin", "xmax", "ymax")


def cases(data: Data, repeats: int) -> list[Case]:
    table = data.footprints()
    requests: list[Request] = [Load(table)] * (repeats + 1)
    return [
        Case("write", "footprints", ENGINES, [], requests, [digest([table.path])] * len(requests))
    ]


def digest(files: list[Path]) -> Rows:
    """The number of footprints in these files, and the sum of their ids."""
    columns = [pq.ParquetFile(file).read(["building_id"])[0] for file in files]
    return [(sum(map(len, columns)), sum(pc.sum(column).as_py() for column in columns))]


def layout_notes(files: list[Path], windows: list[Window]) -> dict[str, float]:
    """The files' size, and how many row groups a window hits, by the covering's statistics."""
    boxes = []
    for footer in map(pq.read_metadata, files):
        for group in map(footer.row_group, range(footer.num_row_groups)):
            chunks = map(group.column, range(group.num_columns))
            ranges = {chunk.path_in_schema.split(".")[-1]: chunk.statistics for chunk in chunks}
            boxes.append([getattr(ranges[side], side[1:]) for side in SIDES])
    groups, asked = np.array(boxes), np.array([window.box for window in windows])[:, None]
    hits = (groups[:, :2] <= asked[..., 2:]) & (groups[:, 2:] >= asked[..., :2])
    return {
        "file MB": sum(file.stat().st_size for file in files) / 1e6,
        "row groups": len(boxes),
        "row groups that a 20 m window hits": float(hits.all(axis=2).sum(axis=1).mean()),
    }
