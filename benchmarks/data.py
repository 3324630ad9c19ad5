"""The source files, each made once and kept in the data folder."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks import footprints
from benchmarks.model import Table

GENERATED_TABLES = {
    "trip": ("t_pickuploc", "t_dropoffloc"),
    "building": ("b_boundary",),
    "customer": (),
}


def made(path: Path, write: Callable[[Path], object]) -> Path:
    """`path`, written first if it is missing. An interrupted write leaves no file there."""
    if not path.exists():
        print(f"making {path}", file=sys.stderr)
        draft = path.with_name(f"draft-{path.name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        write(draft)
        draft.rename(path)
    return path


@dataclass(frozen=True)
class Data:
    folder: Path
    zone_file: Path | None
    scale: float
    footprints_file: Path | None
    footprint_rows: int

    def zone(self) -> Table:
        if self.zone_file is None:
            raise SystemExit("this suite needs --zone FILE")
        return Table("zone", self.zone_file, ("z_boundary",), peer_row_group_rows=2048)

    def spatialbench(self) -> list[Table]:
        def generate(folder: Path) -> None:
            program = str(Path(sys.executable).with_name("spatialbench-cli"))
            flags = ["--format", "parquet", "--tables", ",".join(GENERATED_TABLES)]
            flags += ["--scale-factor", str(self.scale), "--output-dir", str(folder)]
            subprocess.run([program, *flags], check=True)

        folder = made(self.folder / f"sf{self.scale:g}", generate)
        return [self.zone()] + [
            Table(name, folder / f"{name}.parquet", geometry)
            for name, geometry in GENERATED_TABLES.items()
        ]

    def footprints(self) -> Table:
        rows = self.footprint_rows
        return footprints.table(
            self.footprints_file
            or made(
                self.folder / f"footprints-{rows}.parquet", lambda to: footprints.write(to, rows)
            )
        )

    def derived(self, name: str) -> Path:
        """Where a file made from the footprints is kept."""
        source = self.footprints().path
        return self.folder / f"from-{source.stem}-{pq.read_metadata(source).num_rows}" / name
