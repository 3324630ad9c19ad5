"""What a person at a terminal gets: the prompt, suggestions and pictures."""

import os
import pty
import re
import select
import subprocess
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pytest
from PIL import Image

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def places(module_lake: Any, tmp_path_factory: pytest.TempPathFactory) -> Any:
    path = tmp_path_factory.mktemp("places") / "places.geojson"
    feature = '{"type":"Feature","properties":{"height":%d},"geometry":%s}'
    point = '{"type":"Point","coordinates":[%d,%d]}'
    features = ",".join(feature % (i, point % (i % 20, i // 20)) for i in range(400))
    path.write_text(f'{{"type":"FeatureCollection","features":[{features}]}}')
    module_lake.run("ingest", "places", path, "--row-group-size", "25")
    return module_lake


class Terminal:
    def __init__(self, lake: Any, home: Path) -> None:
        self.screen, device = pty.openpty()
        environment = os.environ | {"HOME": str(home), "TERM": "xterm"}
        self.process = subprocess.Popen(
            lake.command("sql"), env=environment, preexec_fn=lambda: os.login_tty(device)
        )
        os.close(device)

    def type(self, keys: str, *answers: str) -> None:
        os.write(self.screen, keys.encode())
        shown = ""
        while not re.search(".*".join(map(re.escape, answers)), shown, re.DOTALL):
            assert select.select([self.screen], [], [], 60)[0], shown
            shown += os.read(self.screen, 4096).decode(errors="replace")


def test_the_prompt_completes_cancels_and_remembers(places: Any, tmp_path: Path) -> None:
    ready = "quadlake> "
    for first_visit in (True, False):
        terminal = Terminal(places, tmp_path)
        try:
            terminal.type("", ready)
            if first_visit:
                terminal.type("SELECT count(*) FROM generate_series(1, 99999999999);\r", "Running")
                terminal.type("\x03", "Cancelled.", ready)
                terminal.type("\\dt\r", "SHOW TABLES", ready)
                terminal.type("SELECT nonsense;\r", "error:", ready)
                terminal.type("SELECT sum(hei\t + st_npo\t(", "height", "ST_NPoints")
                terminal.type("geometry))\rFROM pla\t;\r", "80200", "Time: ", ready)
            else:
                terminal.type("\x1b[A\r", "80200", ready)
            terminal.type("\x04")
            assert terminal.process.wait(60) == 0
        finally:
            terminal.process.kill()
            os.close(terminal.screen)


@pytest.mark.parametrize(
    ("sql", "suggestion"),
    [
        ("SELECT * FROM plaecs", "places"),
        ("SELECT heigth FROM places", "height"),
        ("SELECT ST_Bufer(geometry, 1) FROM places", "st_buffer"),
    ],
)
def test_an_error_suggests_the_nearest_name(places: Any, sql: str, suggestion: str) -> None:
    done = subprocess.run(places.command("sql", sql), capture_output=True, text=True, check=False)
    assert re.search(f"[Dd]id you mean .*{suggestion}", done.stderr)


def labels(path: Path) -> list[str | None]:
    return [text.text for text in ElementTree.parse(path).iter(f"{SVG}text")]


def test_a_map_has_its_colours_where_they_belong(places: Any, tmp_path: Path) -> None:
    holed = "POLYGON((0 0,8 0,8 8,0 8,0 0),(3 3,5 3,5 5,3 5,3 3))"
    sql = f"""SELECT ST_GeomFromText('{holed}') AS g, '<a> & b' AS kind
              UNION ALL SELECT ST_MakeEnvelope(8, 0, 16, 4), NULL"""
    places.run("sql", sql, "--output", tmp_path / "map.svg", "--color", "KIND")
    assert labels(tmp_path / "map.svg")[:3] == ["kind", "<a> & b", "no value"]

    places.run("sql", sql, "--output", tmp_path / "map.png", "--color", "kind")
    image = Image.open(tmp_path / "map.png").convert("RGB")

    def at(x: float, y: float) -> Any:
        return image.getpixel(
            (int(1.5 * (24 + x * 900 / 16)), int(1.5 * (24 + (8 - y) * 900 / 16)))
        )

    white = (255, 255, 255)
    assert at(4, 4) == at(12, 6) == white
    assert len({at(1, 1), at(12, 2), white}) == 3


def test_numbers_are_coloured_by_range(places: Any, tmp_path: Path) -> None:
    places.run("sql", "SELECT * FROM places", "--output", tmp_path / "map.svg", "--color", "height")
    shown = labels(tmp_path / "map.svg")
    assert (shown[1], shown[6]) == ("0 – 66", "334 – 399")


def test_the_layout_marks_what_a_query_reads(places: Any, tmp_path: Path) -> None:
    sql = "SELECT * FROM places WHERE ST_Intersects(geometry, ST_MakeEnvelope(1, 1, 6, 2))"
    plan = places.run("sql", f"EXPLAIN ANALYZE {sql}", "--format", "csv")
    read, skipped = (
        re.findall(rf"row_groups_{what}=(\d+)", plan)[0] for what in ("read", "skipped")
    )
    places.run("layout", "places", sql, "--output", tmp_path / "layout.svg")
    expected = [f"{skipped} row groups skipped", f"{read} row groups read", "1 file"]
    assert labels(tmp_path / "layout.svg")[1:4] == expected
