"""ST_Transform against pyproj, with no grids on either side."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyproj
import pytest
from adbc_driver_flightsql import dbapi
from pyproj.database import query_crs_info
from pyproj.enums import PJType
from pyproj.transformer import TransformerGroup
from spatial import Database, connect

COMMON = [3857, 3395, 3035, 2154, 27700, 28992, 2056, 25832, 31467, 2263, 5070, 32618, 32756]
COMMON += [5684, 3031, 3413, 7855, 2193, 4269, 4258, 4277, 3347, 8857]
SAMPLED = 260
REFUSALS = ("are not supported", "no datum shift", "unknown CRS")


@pytest.fixture(scope="module")
def database(module_lake: Any) -> Iterator[Database]:
    pyproj.network.set_network_enabled(False)
    with module_lake.serve() as address, connect(address) as database:
        yield database


def error_in_metres(database: Database, source: int, code: int) -> float:
    """The most that either way differs from pyproj, at places in the middle of a CRS's area."""
    crs = pyproj.CRS.from_epsg(code)
    assert crs.area_of_use
    west, south, east, north = crs.area_of_use.bounds
    shares = np.array([0.37, 0.52, 0.61])
    lon = (west + shares * ((east - west) % 360 or 360) + 180) % 360 - 180
    lat = south + shares * (north - south)
    transformer = pyproj.Transformer.from_crs(source, code, always_xy=True)
    x, y = transformer.transform(lon, lat)

    def ours(xs: Any, ys: Any, start: int, end: int) -> Any:
        values = ", ".join(f"({a:.17e}, {b:.17e})" for a, b in zip(xs, ys, strict=True))
        point = f"ST_TransformApprox(ST_Point(x, y, {start}), {end}, 'Infinity'::double)"
        sql = f"SELECT ST_X(p), ST_Y(p) FROM (SELECT {point} AS p FROM (VALUES {values}) t(x, y))"
        return np.array(database.rows(sql))

    metres_per_degree = 111_000
    unit = metres_per_degree if crs.is_geographic else crs.axis_info[0].unit_conversion_factor
    forth = ours(lon, lat, source, code) - np.c_[x, y]
    back = ours(x, y, code, source) - np.c_[transformer.transform(x, y, direction="INVERSE")]
    return float(max(abs(forth).max() * unit, abs(back).max() * metres_per_degree))


@pytest.mark.parametrize("code", COMMON)
def test_common_systems(database: Database, code: int) -> None:
    assert error_in_metres(database, 4326, code) < 0.02


def test_a_sample_of_the_registry(database: Database) -> None:
    """A system is refused, or else its projection is right to 2 cm. The way from WGS 84 is nearly
    always as close, but not where pyproj chooses another shift, or none outside their areas."""
    known = query_crs_info("EPSG", PJType.PROJECTED_CRS)
    codes = np.random.default_rng(1).choice(sorted(int(c.code) for c in known), SAMPLED, False)
    compared, exact, wrong = 0, 0, []
    for code in map(int, codes):
        base = pyproj.CRS.from_epsg(code).geodetic_crs
        assert base
        try:
            projecting = error_in_metres(database, base.to_epsg() or 0, code)
            shifting = error_in_metres(database, 4326, code)
        except pyproj.exceptions.ProjError:
            continue
        except dbapi.ProgrammingError as error:
            assert any(cause in str(error) for cause in REFUSALS), f"{code}: {error}"
            continue
        compared += 1
        exact += shifting < 0.02
        if projecting > 0.02:
            wrong.append((code, projecting, shifting))
    print(f"{compared} of {SAMPLED} compared; {exact} agree to 2 cm from WGS 84")
    assert not wrong
    assert exact >= 220


def test_a_missing_grid_is_an_error_until_its_loss_is_accepted(database: Database) -> None:
    london = "ST_Point(-0.1276, 51.5072, 4326), 27700"
    for call in (f"ST_Transform({london})", f"ST_TransformApprox({london}, 1.5)"):
        with pytest.raises(dbapi.ProgrammingError, match="needs a grid.* right to 2 m"):
            database.rows(f"SELECT {call}")
    assert database.rows(f"SELECT ST_SRID(ST_TransformApprox({london}, 2))") == [(27700,)]


def test_a_datum_with_no_known_shift_is_not_silently_kept(database: Database) -> None:
    beijing = "ST_Point(116.4, 39.9, 4326), 4548"
    with pytest.raises(dbapi.ProgrammingError, match="no datum shift.*Infinity"):
        database.rows(f"SELECT ST_Transform({beijing})")
    assert error_in_metres(database, 4326, 4548) < 0.02


@pytest.mark.parametrize("code", [27572, 27561, 31252, 20790, 6933])
def test_other_meridians_and_the_equal_area_cylinder(database: Database, code: int) -> None:
    assert error_in_metres(database, 4326, code) < 0.02


def test_longitudes_from_paris_are_in_grads(database: Database) -> None:
    point = "ST_TransformApprox(ST_Point(1, 50, 4807), 4326, 2)"
    expected = pyproj.Transformer.from_crs(4807, 4326, always_xy=True).transform(1, 50)
    assert database.rows(f"SELECT ST_X({point}), ST_Y({point})") == [
        pytest.approx(expected, abs=1e-7)
    ]


@pytest.mark.parametrize("latitude", [-90, -89.9, -85.1, 0, 1e-5, 84.9, 90])
def test_web_mercator_reaches_the_poles(database: Database, latitude: float) -> None:
    point = f"ST_Transform(ST_Point(190, {latitude}, 4326), 3857)"
    expected = pyproj.Transformer.from_crs(4326, 3857, always_xy=True).transform(190, latitude)
    found = database.rows(f"SELECT ST_X({point}), ST_Y({point})")
    assert found == [pytest.approx(expected, abs=1e-3)]


@pytest.mark.filterwarnings("ignore:Best transformation is not available")
@pytest.mark.parametrize("code", [4230, 4277, 4314, 4301, 4267, 4149, 4284])
def test_outside_every_shift_the_error_must_be_accepted(database: Database, code: int) -> None:
    shifts = TransformerGroup(4326, code, always_xy=True, allow_ballpark=False).transformers
    areas = [shift.area_of_use.bounds for shift in shifts if shift.area_of_use]
    places = [(9, 50), (8, 47), (-2, 53), (139, 36), (-100, 40), (40, 56), (20, -30), (-60, -10)]
    for x, y in places:
        is_served = any(s <= y <= n and (x - w) % 360 <= (e - w) % 360 for w, s, e, n in areas)
        call = f"SELECT ST_TransformApprox(ST_Point({x}, {y}, 4326), {code}, {{}})"
        database.rows(call.format("'Infinity'::double"))
        if is_served:
            database.rows(call.format(100))
        else:
            with pytest.raises(dbapi.ProgrammingError, match="outside the area.*Infinity"):
                database.rows(call.format(100))


def test_datums_that_coincide_do_so_everywhere(database: Database) -> None:
    for code in (4258, 4269, 7844):
        point = f"ST_Transform(ST_Point(20, -30, 4326), {code})"
        assert database.rows(f"SELECT ST_X({point}), ST_Y({point})") == [pytest.approx((20, -30))]
