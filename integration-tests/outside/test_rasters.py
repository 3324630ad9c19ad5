"""GeoTIFFs load with the pixels and the georeference that GDAL reads, and are written back so."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import pytest
import rasterio
import rasterio.mask
import shapely
from conftest import Lake
from images import (
    NORTH_UP,
    Remote,
    assert_same_image,
    exported,
    hills,
    refusal,
    round_trip,
    rows,
    write,
)
from programs import SeaweedS3
from rasterio.transform import Affine
from rasterio.windows import Window

pytestmark = pytest.mark.filterwarnings(
    "ignore:You will likely lose", "ignore::rasterio.errors.NotGeoreferencedWarning"
)

TILED = {"tiled": True, "blockxsize": 32, "blockysize": 48}
VARIANTS: list[tuple[str, int, dict[str, Any]]] = [
    ("uint8", 1, {"compress": "packbits"}),
    ("uint8", 1, {"nbits": 7}),
    ("uint8", 3, {"compress": "webp", "webp_lossless": True, **TILED}),
    ("uint8", 4, {"photometric": "RGB", "alpha": "YES"}),
    ("int8", 2, {"compress": "lzw", "predictor": 2, "nodata": 60}),
    ("uint16", 3, {"compress": "deflate", "predictor": 2, "interleave": "band", **TILED}),
    ("int16", 1, {"endianness": "big", "compress": "zstd", "nodata": -32768}),
    ("uint32", 1, {"bigtiff": "yes", "endianness": "big", **TILED}),
    ("int32", 2, {"compress": "lerc_zstd", **TILED}),
    ("uint64", 1, {"compress": "deflate"}),
    ("int64", 1, {"compress": "lzw", "nodata": 61}),
    ("float32", 2, {"compress": "deflate", "predictor": 3, "nodata": np.nan}),
    ("float32", 2, {"nbits": 16, "compress": "deflate", "nodata": 64, **TILED}),
    ("float64", 1, {"compress": "lzw", "predictor": 3, "endianness": "little", **TILED}),
    ("float32", 1, {"transform": Affine(30, 0, 500_000, 0, 30, 4_100_000)}),
    ("float32", 1, {"transform": Affine(30, 8, 500_000, 5, -30, 4_100_000)}),
]
PROJECTIONS = [
    "+proj=tmerc +lat_0=3 +lon_0=11 +k=0.99 +x_0=7 +y_0=-9 +datum=WGS84 +units=us-ft",
    "+proj=utm +zone=33 +south +ellps=intl +towgs84=-87,-98,-121",
    "+proj=lcc +lat_0=40 +lon_0=9 +lat_1=35 +lat_2=52 +x_0=100 +y_0=200 +datum=WGS84",
    "+proj=lcc +lat_0=40 +lat_1=40 +lon_0=9 +k_0=0.999 +datum=WGS84",
    "+proj=aea +lat_0=23 +lon_0=11 +lat_1=29.5 +lat_2=45.5 +x_0=5 +datum=WGS84",
    "+proj=laea +lat_0=47 +lon_0=12 +datum=WGS84",
    "+proj=stere +lat_0=90 +lat_ts=71 +lon_0=20 +datum=WGS84",
    "+proj=stere +lat_0=90 +k=0.99 +lon_0=20 +datum=WGS84",
    "+proj=merc +lat_ts=20 +lon_0=5 +datum=WGS84",
    "+proj=sinu +lon_0=0 +R=6371007.181",
    "ESRI:54009",
    "ESRI:54034",
    "ESRI:54052",
]


def test_every_public_raster_loads_or_is_refused_by_cause(lake: Lake, test_data: Path) -> None:
    sources = sorted((test_data / "corpus/raster").glob("*/*.tif"))
    assert len(sources) == 22
    for source in sources:
        if source.stem == "cog_nonearth":
            assert "not on Earth" in refusal(lake, "ingest", "moon", source)
        elif source.stem in ("all_nodata", "inverted_lat"):
            with rasterio.open(source) as file:
                assert not file.read_masks().any()
            assert "Loaded 0 rows" in lake.run("ingest", source.stem, source)
        elif source.stem == "cog_rgb":
            # Decoders of JPEG differ, and so do builds of GDAL.
            with rasterio.open(round_trip(lake, source)) as ours, rasterio.open(source) as theirs:
                assert (ours.transform, ours.crs) == (theirs.transform, theirs.crs)
                assert np.abs(ours.read().astype(int) - theirs.read()).mean() < 1
        else:
            assert_same_image(round_trip(lake, source), source)
            with rasterio.open(source) as file:
                is_deflated = file.profile.get("compress") == "deflate"
            [stored] = rows(lake, "SELECT sum(length(encode(rast, 'hex'))) / 2 AS bytes FROM t")
            assert not is_deflated or stored["bytes"] <= source.stat().st_size, source


@pytest.mark.parametrize(("dtype", "bands", "options"), VARIANTS)
def test_each_kind_of_file(
    lake: Lake, tmp_path: Path, dtype: str, bands: int, options: Any
) -> None:
    pixels = hills(dtype, bands)
    pixels[-1, 20:65, 10:45] = np.nan if pixels.dtype.kind == "f" else 0
    source = write(tmp_path / "source.tif", pixels, **options)
    assert_same_image(round_trip(lake, source, "--tile-size", "20"), source)

    x, y = options.get("transform", NORTH_UP) * (77.5, 43.5)
    point = f"ST_Point({x}, {y})"
    sql = f"SELECT RS_Value(rast, {point}, {bands}) v FROM t WHERE ST_Intersects(geometry, {point})"
    with rasterio.open(source) as file:
        assert rows(lake, sql) == [{"v": float(file.read(bands)[43, 77])}]


@pytest.mark.parametrize("projection", PROJECTIONS)
def test_a_crs_that_is_spelled_out(lake: Lake, tmp_path: Path, projection: str) -> None:
    source = write(tmp_path / "source.tif", hills("uint8"), crs=projection)
    assert_same_image(round_trip(lake, source), source)
    to_map = pyproj.Transformer.from_crs(4326, projection, always_xy=True).transform
    accepted = "'Infinity'::double" if "sinu" in projection else 0
    places = [(10, 50), (-120, -60), (100, -12)] if "ESRI" in projection else [(10, 50)]
    points = f"ST_SetSRID('{shapely.MultiPoint(places)}', 4326)"
    moved = f"ST_TransformApprox({points}, RS_CRS(rast), {accepted})"
    [found] = rows(
        lake, f"SELECT {moved} a, ST_TransformApprox({moved}, 4326, {accepted}) b FROM t"
    )
    there, back = (shapely.get_coordinates(shapely.from_wkt(text)) for text in found.values())
    assert there == pytest.approx(np.array([to_map(*place) for place in places]), abs=0.01)
    assert back == pytest.approx(np.array(places), abs=1e-7)


def test_arcgis_names_web_mercator_in_a_citation(lake: Lake, tmp_path: Path) -> None:
    lake.run("ingest", "t", write(tmp_path / "s.tif", hills("uint8"), crs="ESRI:102100"))
    assert rows(lake, "SELECT RS_SRID(rast) code FROM t") == [{"code": 3857}]


def test_heights_have_their_scale_in_the_georeference(lake: Lake, tmp_path: Path) -> None:
    source = tmp_path / "s.tif"
    with rasterio.open(
        source, "w", "GTiff", 90, 70, 1, "EPSG:32612+5773", NORTH_UP, "int16"
    ) as file:
        file.scales, file.offsets = (0.1,), (100,)
        file.write(hills("int16"))
    assert b'role="scale"' not in source.read_bytes()
    with rasterio.open(round_trip(lake, source)) as file:
        assert (file.scales, file.offsets) == ((0.1,), (100,))


def test_a_colour_may_stand_for_no_data(lake: Lake, tmp_path: Path) -> None:
    source = write(tmp_path / "s.tif", hills("uint8", 3) // 60)
    with rasterio.open(source, "r+") as file:
        file.update_tags(NODATA_VALUES="0 1 0")
    assert_same_image(round_trip(lake, source), source)


@pytest.mark.parametrize("inside", [True, False])
def test_a_mask_hides_its_pixels(lake: Lake, tmp_path: Path, inside: bool) -> None:
    source = write(tmp_path / "source.tif", hills("uint8", 3))
    shown = hills("uint8")[0] > 70
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=inside), rasterio.open(source, "r+") as file:
        file.write_mask(shown)
    assert_same_image(round_trip(lake, source, "--tile-size", "16"), source)
    assert rows(lake, "SELECT RS_SummaryStatsAgg(rast)['count'] n FROM t") == [{"n": shown.sum()}]


def test_blocks_that_were_never_written_have_no_data(lake: Lake, tmp_path: Path) -> None:
    source = write(
        tmp_path / "source.tif",
        np.full((1, 96, 96), -1, "int16"),
        nodata=-1,
        sparse_ok=True,
        **TILED,
    )
    with rasterio.open(source, "r+") as file:
        file.write(hills("int16", 1, 48, 32), window=Window(32, 0, 32, 48))
    assert_same_image(round_trip(lake, source, "--tile-size", "40"), source)
    assert rows(lake, "SELECT count(*) n FROM t") == [{"n": 4}]


@pytest.mark.parametrize("codec", ["deflate", "lzw", "zstd"])
def test_one_strip_of_any_size(lake: Lake, tmp_path: Path, codec: str) -> None:
    pixels = np.zeros((2, 1100, 2000))
    pixels[:, 1020:1090, 1900:1990] = hills("float64", 2)
    layout = {"blockysize": 1100, "interleave": "band" if codec == "lzw" else "pixel"}
    lake.run("ingest", "t", write(tmp_path / "s.tif", pixels, nodata=0, compress=codec, **layout))
    [found] = rows(lake, "SELECT RS_SummaryStatsAgg(rast, geometry, 2)['sum'] s FROM t")
    assert found["s"] == pytest.approx(pixels[1].sum())


def test_files_beside_the_tiff_are_believed(lake: Lake, tmp_path: Path) -> None:
    source = write(tmp_path / "s.tif", hills("int16"), profile="BASELINE", tfw=True, nodata=60)
    with rasterio.open(source, "r+") as file:
        file.scales, file.offsets = (0.5,), (-3,)
    assert_same_image(round_trip(lake, source), source)

    (tmp_path / "s.tif.aux.xml").write_text("<PAMDataset><SRS>+proj=new</SRS></PAMDataset>")
    assert "--crs can stand in" in refusal(lake, "ingest", "u", source)

    source = write(tmp_path / "world.tif", hills("int16"), crs=None, transform=None)
    assert "no georeference" in refusal(lake, "ingest", "u", source)
    (tmp_path / "world.tfw").write_text("30\r\n0\r\n0\r\n-30\r\n500015\r\n4099985\r\n")
    placed = write(tmp_path / "placed.tif", hills("int16"))
    assert_same_image(round_trip(lake, source, "--crs", "EPSG:32612"), placed)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_a_palette_is_kept(lake: Lake, tmp_path: Path, dtype: str) -> None:
    source, colours = tmp_path / "s.tif", {0: (9, 8, 7, 255), 2: (250, 0, 30, 255)}
    with rasterio.open(write(source, hills(dtype) // 50, photometric="palette"), "r+") as file:
        file.write_colormap(1, colours)
    with rasterio.open(round_trip(lake, source)) as file:
        assert colours.items() <= file.colormap(1).items()
    lake.run("sql", "SELECT * FROM t", "--output", tmp_path / "map.png")
    with rasterio.open(tmp_path / "map.png") as picture:
        red, green, blue = picture.read()[:3]
    drawn = [((red == r) & (green == g) & (blue == b)).sum() for r, g, b, _ in colours.values()]
    counts = np.bincount(hills("uint8").ravel() // 50)
    assert drawn[0] / drawn[1] == pytest.approx(counts[0] / counts[2], rel=0.03)


def test_a_mosaic_is_one_table_and_one_image(lake: Lake, tmp_path: Path) -> None:
    pixels = hills("uint16")
    (tmp_path / "parts").mkdir()
    for first in (0, 45):
        place = NORTH_UP * Affine.translation(first, 0)
        write(tmp_path / f"parts/{first}.tif", pixels[:, :, first : first + 45], transform=place)
    whole = write(tmp_path / "whole.tif", pixels)
    assert_same_image(round_trip(lake, tmp_path / "parts", "--tile-size", "32"), whole)
    names = [row["source"] for row in rows(lake, "SELECT DISTINCT source FROM t ORDER BY 1")]
    assert [Path(name).name for name in names] == ["0.tif", "45.tif"]

    other = write(tmp_path / "other.tif", pixels, crs="EPSG:32613")
    assert "EPSG:32613" in refusal(lake, "ingest", "t", other, "--mode", "append")
    assert "does not resample" in refusal(lake, "ingest", "u", other, "--to-crs", "EPSG:4326")
    lake.run("ingest", "t", write(tmp_path / "later.tif", pixels + 1), "--mode", "append")
    target = tmp_path / "never.tif"
    assert "overlap" in refusal(lake, "sql", "SELECT rast FROM t", "--output", target)
    assert not target.exists()


@pytest.mark.parametrize(("dtype", "touched"), [("uint8", False), ("float32", True)])
def test_a_clip_is_gdals(lake: Lake, tmp_path: Path, dtype: str, touched: bool) -> None:
    source = write(tmp_path / "source.tif", hills(dtype, 2))
    zone = shapely.Point(501_211, 4_099_007).buffer(733)
    lake.run("ingest", "t", source, "--tile-size", "16")
    lake.run("sql", f"CREATE TABLE c AS SELECT RS_Clip(rast, '{zone}', {touched}) rast FROM t")
    with rasterio.open(exported(lake, "SELECT * FROM c")) as ours, rasterio.open(source) as whole:
        expected, _ = rasterio.mask.mask(whole, [zone], all_touched=touched, filled=False)
        window = whole.window(*ours.bounds).round_offsets().round_lengths()
        found = np.ma.masked_invalid(ours.read(masked=True))
        assert (ours.crs, found.count()) == (whole.crs, expected.count())
        assert found.tolist() == expected[:, *window.toslices()].tolist()


def test_a_tolerance_is_kept_and_nodata_stays_exact(lake: Lake, tmp_path: Path) -> None:
    pixels = hills("float32")
    pixels[pixels < 30] = 0
    source = write(tmp_path / "source.tif", pixels, nodata=0)
    size = "SELECT sum(length(encode(rast, 'hex'))) n FROM t"
    round_trip(lake, source)
    exact = rows(lake, size)[0]["n"]
    assert_same_image(round_trip(lake, source, "--max-error", "rast=0.25"), source, tolerance=0.25)
    assert rows(lake, size)[0]["n"] < 0.6 * exact


def test_a_server_takes_files_and_gives_them_back(lake: Lake, tmp_path: Path) -> None:
    source = write(tmp_path / "source.tif", hills("float32", 2))
    with lake.serve() as server:
        client = Remote(lake, server)
        found = round_trip(client, source, "--tile-size", "32", "--max-error", "rast=0.5")
        assert_same_image(found, source, tolerance=0.5)
        assert rows(client, "SELECT count(*) n FROM t") == [{"n": 9}]
        assert "raster(EPSG:32612)" in client.run("describe", "t")
        assert "32x32 float32 raster, 2 bands" in client.run("sql", "SELECT rast FROM t")


def test_the_service_reads_from_a_bucket(
    lake: Lake, tmp_path: Path, s3: SeaweedS3, monkeypatch: pytest.MonkeyPatch
) -> None:
    source, folder = write(tmp_path / "s.tif", hills("int16"), driver="COG"), s3.new_warehouse()
    s3.write(f"{folder}/s.tif", source.read_bytes())
    for name, value in s3.variables().items():
        monkeypatch.setenv(name, value)
    with lake.serve("--allow-source", folder) as server:
        Remote(lake, server).run("ingest", "t", f"{folder}/*.tif", "--tile-size", "64")
        assert_same_image(exported(lake, "SELECT * FROM t"), source)


def test_a_bad_file_is_refused_by_name_and_cause(lake: Lake, tmp_path: Path) -> None:
    source = write(tmp_path / "source.tif", hills("int16"), compress="deflate", driver="COG")
    short = Path(shutil.copy(source, tmp_path / "short.tif"))
    short.write_bytes(source.read_bytes()[:-900])
    (tmp_path / "text.tif").write_text("Not Found")
    complex_numbers = write(tmp_path / "complex.tif", hills("complex64"))
    causes = {short: "cut short", tmp_path / "text.tif": "not a TIFF", complex_numbers: "format"}
    for path, cause in causes.items():
        message = refusal(lake, "ingest", "t", source, path)
        assert path.name in message and cause in message
    assert "from 4 to 2048" in refusal(lake, "ingest", "t", source, "--tile-size", "0")
    assert "footprints" in refusal(lake, "ingest", "t", source, "--max-error", "geometry=100")
    inks = write(tmp_path / "inks.tif", hills("uint8", 4), photometric="CMYK")
    assert "CMYK" in refusal(lake, "ingest", "t", inks)
    with lake.serve("--allow-source", str(source)) as server:
        message = refusal(Remote(lake, server), "ingest", "t", source.as_uri())
        assert ".aux.xml is not under" in message
    assert "no table" in refusal(lake, "describe", "t")

    lake.run("ingest", "t", source)
    assert "not a raster tile" in refusal(lake, "sql", "INSERT INTO t (rast) VALUES (X'0102')")
