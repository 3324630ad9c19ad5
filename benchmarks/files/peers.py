"""One conversion by GDAL or DuckDB, timed inside its process so that start-up is not counted.

Usage: python -m benchmarks.files.peers gdal|duckdb SOURCE TARGET SECONDS XMIN YMIN XMAX YMAX
The process is ended by SIGALRM after SECONDS, unless that is 0.
"""

import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path

DRIVERS = {".gpkg": "GPKG", ".fgb": "FlatGeobuf", ".geojson": "GeoJSON", ".geojsonl": "GeoJSONSeq"}
ROW_GROUP_ROWS = 16_384


def gdal(source: Path, target: Path) -> Callable[[], object]:
    from osgeo import gdal

    gdal.UseExceptions()
    gdal.SetConfigOption("GDAL_NUM_THREADS", "ALL_CPUS")
    layer_options = {
        ".parquet": ["SORT_BY_BBOX=YES", "COMPRESSION=ZSTD", f"ROW_GROUP_SIZE={ROW_GROUP_ROWS}"],
        ".csv": ["GEOMETRY=AS_WKT"],
        ".arrow": ["COMPRESSION=NONE", "GEOMETRY_ENCODING=WKB"],
    }
    csv_options = ["AUTODETECT_TYPE=YES", "KEEP_GEOM_COLUMNS=NO", "GEOM_POSSIBLE_NAMES=geometry"]
    return lambda: gdal.VectorTranslate(
        str(target),
        gdal.OpenEx(str(source), open_options=csv_options if source.suffix == ".csv" else []),
        layerCreationOptions=layer_options.get(target.suffix, []),
        dstSRS="EPSG:4326" if "json" in target.suffix else None,
    ).Close()


def duckdb(source: Path, target: Path, bounds: list[str]) -> Callable[[], object]:
    """Where DuckDB has a reader or writer of its own, that is used in place of its GDAL."""
    import duckdb
    import pyarrow as pa
    from duckdb_extensions import import_extension

    connection = duckdb.connect()
    import_extension("spatial", con=connection)
    connection.load_extension("spatial")
    connection.register("warm_up", pa.table({"a": [1]}))
    connection.execute("FROM warm_up").to_arrow_table()
    path, to = (str(one).replace("'", "''") for one in (source, target))
    features = "SELECT unnest(properties), ST_GeomFromGeoJSON(geometry::JSON) AS geometry"
    rows = {
        ".parquet": f"FROM '{path}'",
        ".arrow": "FROM arrow_file",
        ".gpkg": f"FROM ST_Read('{path}')",
        ".csv": f"SELECT * REPLACE (ST_GeomFromText(geometry) AS geometry) FROM '{path}'",
        ".shp": f"SELECT * RENAME (geom AS geometry) FROM ST_ReadSHP('{path}')",
        ".geojsonl": f"{features} FROM read_ndjson('{path}')",
    }.get(source.suffix, f"SELECT * EXCLUDE (geom), geom AS geometry FROM ST_Read('{path}')")

    if target.suffix == ".parquet":
        box = ", ".join(
            f"{side} := ST_{side}(geometry)" for side in ("xmin", "ymin", "xmax", "ymax")
        )
        curve = f"ST_Hilbert(geometry, ST_Extent(ST_MakeEnvelope({', '.join(bounds)})))"
        rows = f"SELECT *, struct_pack({box}) AS bbox FROM ({rows}) ORDER BY {curve}"
        options = f"COMPRESSION zstd, ROW_GROUP_SIZE {ROW_GROUP_ROWS}"
    elif target.suffix in DRIVERS:
        options = f"FORMAT gdal, DRIVER '{DRIVERS[target.suffix]}'"
    else:
        options = "FORMAT csv"
    if "json" in target.suffix:
        degrees = "ST_Transform(geometry, ST_CRS(geometry), 'OGC:CRS84', always_xy := true)"
        rows = f"SELECT * REPLACE ({degrees} AS geometry) FROM ({rows})"

    def run() -> None:
        if source.suffix == ".arrow":
            connection.register("arrow_file", pa.ipc.open_file(pa.memory_map(path)).read_all())
        if target.suffix != ".arrow":
            connection.execute(f"COPY ({rows}) TO '{to}' ({options})")
            return
        batches = connection.execute(rows).to_arrow_reader()
        with pa.ipc.new_file(str(target), batches.schema) as writer:
            for batch in batches:
                writer.write_batch(batch)

    return run


if __name__ == "__main__":
    name, given, made = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    convert = gdal(given, made) if name == "gdal" else duckdb(given, made, sys.argv[5:])
    signal.setitimer(signal.ITIMER_REAL, float(sys.argv[4]))
    start = time.perf_counter()
    convert()
    seconds = time.perf_counter() - start
    signal.setitimer(signal.ITIMER_REAL, 0)
    print(seconds)
