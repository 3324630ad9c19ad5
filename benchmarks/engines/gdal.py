"""GDAL on GeoParquet that it sorted itself. Runs under the Python that has its bindings."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
from osgeo import gdal

from benchmarks.engines.base import Answer, Client, Engine
from benchmarks.model import Table, Window

gdal.UseExceptions()
gdal.SetConfigOption("GDAL_NUM_THREADS", "ALL_CPUS")


class GdalClient(Client):
    def __init__(self, files: dict[str, Path]) -> None:
        self.datasets = {name: gdal.OpenEx(str(path)) for name, path in files.items()}

    def window(self, window: Window) -> Answer:
        layer = self.datasets[window.table.name].GetLayer(0)
        layer.SetSpatialFilterRect(*window.box)
        return pa.table(layer)


class Gdal(Engine):
    def version(self) -> str:
        return str(gdal.__version__)

    def load(self, table: Table) -> None:
        options = [
            "SORT_BY_BBOX=YES",
            "COMPRESSION=ZSTD",
            f"ROW_GROUP_SIZE={table.peer_row_group_rows}",
        ]
        target = str(self.file(table))
        gdal.VectorTranslate(target, str(table.path), layerCreationOptions=options).Close()

    def connect(self, tables: Sequence[Table]) -> Client:
        return GdalClient({table.name: self.file(table) for table in tables})
