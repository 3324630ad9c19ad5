"""OpenStreetMap loads and change files, against osmium."""

import gzip
import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import duckdb
import pyarrow.parquet as pq
import pytest
import shapely
from conftest import Lake

SUFFIXES = ["", "_problems", "_nodes", "_ways", "_relations"]
LIECHTENSTEIN = "extracts/liechtenstein-2013-08-03.osm.pbf"
MONACO = "extracts/monaco-latest.osm.pbf"

Row = dict[str, Any]


@pytest.fixture
def corpus(test_data: Path) -> Path:
    return test_data / "corpus/osm"


def osmium(*args: str | Path) -> str:
    folders = f"{os.environ['QUADLAKE_GDAL_ENV']}/bin{os.pathsep}{os.environ['PATH']}"
    program = shutil.which("osmium", path=folders)
    assert program, "osmium is not installed"
    return subprocess.check_output([program, *args], text=True)


def rows(lake: Lake, table: str) -> list[Row]:
    """As pyarrow finds them in the table's files."""
    files = lake.run("files", table).split()
    return [row for path in files for row in pq.read_table(path).to_pylist()]


def contents(lake: Lake, table: str) -> list[list[str]]:
    return [sorted(map(repr, rows(lake, table + suffix))) for suffix in SUFFIXES]


def sql(lake: Lake, query: str) -> list[str]:
    return lake.run("sql", "--format", "csv", query).splitlines()[1:]


def refusal(lake: Lake, *args: str | Path) -> str:
    done = subprocess.run(lake.command(*args), capture_output=True, text=True, check=False)
    assert done.returncode == 1, done
    return done.stderr


def remote(address: str, *args: str | Path) -> subprocess.CompletedProcess[str]:
    command = [os.environ["QUADLAKE_BIN"], "--server", address, *args]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def exported(path: Path) -> dict[tuple[str, int, int], shapely.Geometry]:
    """What `osmium export` builds, by type, id and dimension."""
    found = {}
    for line in osmium("export", path, "-f", "geojsonseq", "-a", "type,id").split("\x1e")[1:]:
        tags, shape = json.loads(line)["properties"], shapely.from_geojson(line)
        found[tags["@type"], tags["@id"], shapely.get_dimensions(shape)] = shape
    return found


@pytest.mark.parametrize(
    "name",
    [
        LIECHTENSTEIN,
        "extracts/liechtenstein-2013-08-03.osm.bz2",
        MONACO,
        "extracts/monaco-latest.lz4.osm.pbf",
        "extracts/monaco.osm.pbf",
        "extracts/osrm/monaco.osm.pbf",
        "misc/64bit_ids.osm",
    ],
)
def test_counts_and_geometries_equal_those_of_osmium(lake: Lake, corpus: Path, name: str) -> None:
    lake.run("ingest", "osm", corpus / name)
    counts = json.loads(osmium("fileinfo", "-e", "-j", corpus / name))["data"]["count"]
    for kind in ["nodes", "ways", "relations"]:
        files = lake.run("files", f"osm_{kind}").split()
        ids = [i for path in files for i in pq.read_table(path, columns=["id"])["id"].to_pylist()]
        assert len(ids) == counts[kind] and ids == sorted(ids)

    theirs = exported(corpus / name)
    problems = {(row["osm_type"], row["osm_id"]): row for row in rows(lake, "osm_problems")}
    areas = closed_lines = 0
    for row in rows(lake, "osm"):
        key, tags = (row["osm_type"], row["osm_id"]), dict(row["tags"])
        ours = shapely.from_wkb(row["geometry"])
        dimension = shapely.get_dimensions(ours)
        # osmium builds no routes, and nothing of a way that is cut off.
        if (key[0], dimension) == ("relation", 1) or key in problems:
            assert tags.get("type") == "route" or problems[key]["problem"] == "cut_off"
            continue
        assert ours.is_valid and ours.equals(theirs.pop((*key, dimension))), key
        areas += dimension == 2
        # Unless `area` is given, osmium makes both a line and an area of a closed way.
        if key[0] == "way" and theirs.pop((*key, 3 - dimension), None) and dimension == 1:
            assert not {"building", "landuse", "area"} & tags.keys(), key
            closed_lines += 1
    # What is left are the outlines of areas that neither can build.
    assert all(key[:2] in problems and key[2] == 1 for key in theirs), theirs
    print(f"{name}: {counts}, {areas} areas, {closed_lines} closed lines, {len(theirs)} outlines")


def test_entities_hold_all_that_osmium_reads(lake: Lake, corpus: Path) -> None:
    def escaped(text: str) -> str:
        return "".join(c if c.isascii() and c.isalnum() else f"%{ord(c):x}%" for c in text)

    def as_opl(kind: str, row: Row) -> str:
        tags = ",".join(f"{escaped(key)}={escaped(value)}" for key, value in row["tags"])
        if kind == "n":
            point = shapely.from_wkb(row["geometry"])
            shape = f"x{point.x} y{point.y}"
        elif kind == "w":
            shape = "N" + ",".join(f"n{node}" for node in row["node_ids"])
        else:
            members = (f"{m['type'][0]}{m['id']}@{escaped(m['role'])}" for m in row["members"])
            shape = "M" + ",".join(members)
        return (
            f"{kind}{row['id']} v{row['version']} c{row['changeset']} i{row['user_id'] or 0} "
            f"t{row['timestamp']:%Y-%m-%dT%H:%M:%SZ} u{escaped(row['user_name'] or '')} "
            f"T{tags} {shape}\n"
        )

    lake.run("ingest", "osm", corpus / LIECHTENSTEIN)
    ours = lake.warehouse.with_name("ours.opl")
    kinds = ["nodes", "ways", "relations"]
    ours.write_text("".join(as_opl(k[0], row) for k in kinds for row in rows(lake, f"osm_{k}")))
    is_same = osmium("cat", ours, "-f", "opl") == osmium("cat", corpus / LIECHTENSTEIN, "-f", "opl")
    assert is_same


def edits(source: Path, folder: Path) -> Path:
    """A change file that moves some of a file's nodes, and deletes some nodes and ways."""
    lines = []
    for index, line in enumerate(osmium("cat", source, "-f", "opl").splitlines()):
        name, version, _, *rest = line.split(" ")
        if index % 97 == 0 and name[0] == "n":
            rest[-2] = f"x{float(rest[-2][1:]) + 0.00002:.7f}"
        if index % 97 == 0 or index % 499 == 0:
            state = "dD" if index % 499 == 0 else "dV"
            lines.append(" ".join([name, f"v{int(version[1:]) + 1}", state, *rest]))
    (folder / "edits.opl").write_text("\n".join(lines))
    osmium("cat", folder / "edits.opl", "-o", folder / "edits.osc")
    return folder / "edits.osc"


@pytest.mark.parametrize("changes", ["extracts/000466354.osc.gz", "made"])
def test_a_change_file_gives_what_a_fresh_load_of_its_result_gives(
    lake: Lake, corpus: Path, tmp_path: Path, changes: str
) -> None:
    source = corpus / (MONACO if changes == "made" else LIECHTENSTEIN)
    diff = edits(source, tmp_path) if changes == "made" else corpus / changes
    osmium("apply-changes", source, diff, "-o", tmp_path / "result.osm.pbf")
    lake.run("ingest", "fresh", tmp_path / "result.osm.pbf", "--tag-column", "name")
    lake.run("ingest", "osm", source, "--tag-column", "name", "--row-group-size", "2000")
    assert "Changed" in lake.run("ingest", "osm", diff)
    is_same = contents(lake, "osm") == contents(lake, "fresh")
    assert is_same

    history = [lake.run("history", "osm" + suffix) for suffix in SUFFIXES]
    assert "Nothing changed" in lake.run("ingest", "osm", diff)
    assert history == [lake.run("history", "osm" + suffix) for suffix in SUFFIXES]
    lake.run("compact", "osm", "--full")
    lake.run("vacuum", "--keep", "0", "--force")
    assert sorted(map(repr, rows(lake, "osm"))) == sorted(map(repr, rows(lake, "fresh")))
    assert not list(lake.warehouse.glob("*/*.lease"))


def test_each_way_of_saving_a_file_gives_the_same_tables(
    lake: Lake, corpus: Path, tmp_path: Path
) -> None:
    source = tmp_path / "source.osm.pbf"
    osmium("extract", corpus / MONACO, "--bbox", "7.42,43.73,7.425,43.735", "-o", source)
    lake.run("ingest", "plain", source)
    expected = contents(lake, "plain")

    osmium("cat", source, "-o", tmp_path / "xml.osm.gz")
    flags = "pbf,pbf_dense_nodes=false,pbf_compression=none"
    osmium("cat", source, "-f", flags, "-o", tmp_path / "sparse.pbf")
    lines = osmium("cat", source, "-f", "opl").splitlines()
    (tmp_path / "reversed.opl").write_text("\n".join(reversed(lines)))
    osmium("cat", tmp_path / "reversed.opl", "-o", tmp_path / "unsorted.pbf")
    for names in [["xml.osm.gz"], ["sparse.pbf"], ["unsorted.pbf"], ["sparse.pbf", "unsorted.pbf"]]:
        paths = [tmp_path / name for name in names]
        lake.run("ingest", "osm", *paths, "--mode", "replace", "--memory-limit", "1MB")
        is_same = contents(lake, "osm") == expected
        assert is_same, names

    osmium("add-locations-to-ways", source, "-o", tmp_path / "located.pbf")
    lake.run("ingest", "located", tmp_path / "located.pbf")
    assert contents(lake, "located")[:2] == expected[:2]
    changes = corpus / "xml/300-change-file/data.osc"
    assert "locations on ways" in refusal(lake, "ingest", "located", changes)

    osmium("cat", source, "-o", tmp_path / "history.osh.pbf")
    assert "osmium time-filter" in refusal(lake, "ingest", "old", tmp_path / "history.osh.pbf")


def test_filters_keep_what_sql_and_osmium_would(lake: Lake, corpus: Path, tmp_path: Path) -> None:
    lake.run("ingest", "osm", corpus / MONACO)
    flags = ["--tag-filter", "building", "--tag-filter", "highway=steps,path"]
    lake.run("ingest", "tagged", corpus / MONACO, *flags)
    flags += ["--bbox", "7.42,43.73,7.425,43.735", "--tag-column", "building"]
    lake.run("ingest", "boxed", corpus / MONACO, *flags)
    expected = sql(
        lake,
        """SELECT osm_type, osm_id, tags['building'] FROM osm
           WHERE (tags['building'] IS NOT NULL OR tags['highway'] IN ('steps', 'path'))
           AND ST_Intersects(geometry, ST_MakeEnvelope(7.42, 43.73, 7.425, 43.735))
           ORDER BY 1, 2""",
    )
    assert len(expected) > 100
    assert sql(lake, "SELECT osm_type, osm_id, building FROM boxed ORDER BY 1, 2") == expected

    kept = osmium("tags-filter", corpus / MONACO, "building", "highway=steps,path", "-f", "opl")
    kinds = ["nodes", "ways", "relations"]
    ours = [f"{kind[0]}{row['id']}" for kind in kinds for row in rows(lake, f"tagged_{kind}")]
    assert ours == [line.split(" ")[0] for line in kept.splitlines()]
    changes = corpus / "xml/300-change-file/data.osc"
    assert "--all-entities" in refusal(lake, "ingest", "boxed", changes)


def test_tags_survive_workers_flight_and_each_output(
    lake: Lake, corpus: Path, tmp_path: Path
) -> None:
    lake.run("ingest", "osm", corpus / MONACO, "--row-group-size", "500")
    stored = sorted(rows(lake, "osm"), key=lambda row: (row["osm_type"], row["osm_id"]))
    expected = [dict(row["tags"]) for row in stored]
    query = "SELECT osm_id, tags, geometry FROM osm ORDER BY osm_type, osm_id"
    with lake.serve_with_workers(2) as address:
        lines = remote(address, "sql", "--format", "geojson", query).stdout
        assert [own["properties"]["tags"] for own in json.loads(lines)["features"]] == expected
        joined = """SELECT count(*), count(DISTINCT a.tags['name']), max(b.tags['amenity'])
                    FROM osm a JOIN osm b ON ST_Contains(a.geometry, b.geometry)
                    WHERE a.tags['building'] IS NOT NULL"""
        assert remote(address, "sql", "--format", "csv", joined).stdout.split()[-1:] == sql(
            lake, joined
        )
    for extension in ["csv", "fgb", "gpkg", "arrow", "parquet"]:
        path = tmp_path / f"out.{extension}"
        lake.run("sql", query, "--output", path)
        found = lake.run("sql", "--format", "json", f"SELECT tags FROM '{path}'")
        tags = [own["tags"] for own in json.loads(found)]
        tags = [json.loads(own) if isinstance(own, str) else own for own in tags]
        is_same = sorted(map(repr, tags)) == sorted(map(repr, expected))
        assert is_same, extension
    files = lake.run("files", "osm").split()
    named = duckdb.execute("SELECT count(tags['name']) FROM read_parquet(?)", [files]).fetchone()
    assert named == (sum("name" in tags for tags in expected),)


def small_map(folder: Path) -> Path:
    nodes = "".join(f'<node id="{i}" version="1" lon="{i}" lat="0"/>' for i in range(1, 5))
    refs = "".join(f'<nd ref="{i}"/>' for i in range(1, 5))
    way = f'<way id="1" version="1">{refs}<tag k="highway" v="path"/></way>'
    (folder / "map.osm").write_text(f"<osm>{nodes}{way}</osm>")
    return folder / "map.osm"


def move(folder: Path, node: int) -> Path:
    change = f'<modify><node id="{node}" version="2" lon="{node}" lat="1"/></modify>'
    path = folder / f"{node}.osc.gz"
    path.write_bytes(gzip.compress(f"<osmChange>{change}</osmChange>".encode()))
    return path


def test_a_server_takes_files_and_urls(lake: Lake, tmp_path: Path) -> None:
    source, allowed = small_map(tmp_path), tmp_path / "allowed"
    allowed.mkdir()
    with lake.serve("--allow-source", str(allowed)) as address:
        assert "--allow-source" in remote(address, "ingest", "osm", source.as_uri()).stderr
        assert "4 nodes" in remote(address, "ingest", "osm", source, "--request-id", "a").stdout
        assert "before" in remote(address, "ingest", "osm", source, "--request-id", "a").stdout
        assert remote(address, "ingest", "osm", move(allowed, 1).as_uri()).returncode == 0
        assert remote(address, "ingest", "osm", move(tmp_path, 2), move(tmp_path, 4)).stdout
    assert sql(lake, "SELECT geometry FROM osm") == ['"LINESTRING(1 1,2 1,3 0,4 1)"']


def test_changes_from_several_processes_all_count(lake: Lake, tmp_path: Path) -> None:
    lake.run("ingest", "osm", small_map(tmp_path))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda node: lake.run("ingest", "osm", move(tmp_path, node)), range(1, 5)))
    assert sql(lake, "SELECT geometry FROM osm") == ['"LINESTRING(1 1,2 1,3 1,4 1)"']


def test_an_old_file_brings_nothing_back(lake: Lake, corpus: Path, tmp_path: Path) -> None:
    lake.run("ingest", "osm", small_map(tmp_path))
    for action, version in [("create", 1), ("delete", 3), ("create", 1), ("modify", 2)]:
        node = f'<node id="9" version="{version}" lon="5" lat="5"/>'
        (tmp_path / "a.osc").write_text(f"<osmChange><{action}>{node}</{action}></osmChange>")
        lake.run("ingest", "osm", tmp_path / "a.osc")
    assert sql(lake, "SELECT max(id) FROM osm_nodes") == ["4"]

    lake.run("ingest", "monaco", corpus / MONACO)
    refused = refusal(lake, "ingest", "monaco", corpus / "extracts/000466354.osc.gz")
    assert "000466354.osc.gz: it ends at 2013-08-04" in refused


def test_a_folder_is_its_files(lake: Lake, tmp_path: Path) -> None:
    data, diffs = tmp_path / "data", tmp_path / "diffs"
    for folder in [data, diffs]:
        folder.mkdir()
        (folder / "state.txt").write_text("sequenceNumber=1")
    small_map(data)
    move(diffs, 1)
    lake.run("ingest", "osm", data)
    lake.run("ingest", "osm", diffs / "*.gz")
    move(diffs, 2)
    with lake.serve() as address:
        assert "1 node" in remote(address, "ingest", "osm", diffs).stdout
    assert sql(lake, "SELECT geometry FROM osm") == ['"LINESTRING(1 1,2 1,3 0,4 0)"']


def test_changes_wait_until_all_five_tables_are_restored(lake: Lake, tmp_path: Path) -> None:
    lake.run("ingest", "osm", small_map(tmp_path))
    lake.run("ingest", "osm", move(tmp_path, 1))
    for suffix in SUFFIXES:
        if suffix:
            assert "restore all five" in refusal(lake, "ingest", "osm", move(tmp_path, 2))
        lake.run("restore", "osm" + suffix, "1")
    lake.run("sql", "UPDATE osm SET osm_id = 1")
    lake.run("compact", "osm_nodes", "--full")
    lake.run("ingest", "osm", move(tmp_path, 2))
    assert sql(lake, "SELECT geometry FROM osm") == ['"LINESTRING(1 0,2 1,3 0,4 0)"']


def test_a_refused_load_leaves_nothing(lake: Lake, corpus: Path, tmp_path: Path) -> None:
    source, cut = small_map(tmp_path), tmp_path / "cut.osm.pbf"
    cut.write_bytes((corpus / MONACO).read_bytes()[:-100])
    assert f"{cut}: the block at byte" in refusal(lake, "ingest", "osm", cut)
    assert "an earlier load" in refusal(lake, "ingest", "osm", move(tmp_path, 1))
    assert "--sort-by does not" in refusal(lake, "ingest", "osm", source, "--sort-by", "none")
    assert "only a change file" in refusal(lake, "ingest", "osm", source, "--mode", "append")
    assert not list(lake.warehouse.glob("*/*"))

    lake.run("sql", "CREATE TABLE own_ways AS SELECT 1 AS mine")
    assert "own_ways" in refusal(lake, "ingest", "own", source, "--mode", "replace")
    lake.run("ingest", "other_nodes", source)
    assert "other_nodes" in refusal(lake, "ingest", "other", source, "--mode", "replace")
    lake.run("ingest", "osm", source)
    assert "--mode replace" in refusal(lake, "ingest", "osm", source)
    lake.run("sql", "ALTER TABLE osm_ways DROP COLUMN version")
    assert "no longer has the columns" in refusal(lake, "ingest", "osm", move(tmp_path, 1))
