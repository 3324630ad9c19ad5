"""The engines by name. A module is imported only in the process that runs its engine."""

from typing import NamedTuple


class Entry(NamedTuple):
    module: str
    class_name: str
    layout: str
    reads_parquet: bool = True
    needs_gis: bool = False


# In running order: a fast peer early lets the slow ones be stopped sooner.
ENGINES = {
    "quadlake": Entry("quadlake", "Quadlake", "quadlake"),
    "quadlake-ticket": Entry("quadlake", "QuadlakeTicket", "quadlake"),
    "pycanopy": Entry("canopy", "Canopy", "pycanopy"),
    "sedonadb": Entry("sedona", "Sedona", "sedonadb"),
    "duckdb-parquet": Entry("duck", "DuckParquet", "duckdb-parquet"),
    "duckdb-native": Entry("duck", "DuckNative", "duckdb-native", reads_parquet=False),
    "gdal": Entry("gdal", "Gdal", "gdal", needs_gis=True),
    "postgis": Entry("postgis", "Postgis", "postgis", reads_parquet=False, needs_gis=True),
}


def is_peer(engine: str) -> bool:
    return not engine.startswith("quadlake")
