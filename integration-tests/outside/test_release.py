"""The archive that a release is installed from."""

import hashlib
import os
import subprocess
import tarfile
from pathlib import Path

from cluster import DEPLOY


def test_an_archive_has_the_program_its_papers_and_a_checksum(tmp_path: Path) -> None:
    # A dev build takes long to compress.
    wrapper = tmp_path / "wrapper"
    wrapper.write_text(f'#!/bin/sh\nexec "{Path(os.environ["QUADLAKE_BIN"]).resolve()}" "$@"\n')
    command: list[str | Path] = [DEPLOY / "make-release.sh", "out put", "wrapper"]
    made = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)

    archive = tmp_path / made.stdout.strip()
    checksum = archive.with_name(f"{archive.name}.sha256")
    assert sorted(archive.parent.iterdir()) == [archive, checksum]
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    assert checksum.read_text().split() == [digest, archive.name]

    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path / "unpacked")
    [folder] = (tmp_path / "unpacked").iterdir()
    for name in ("LICENSE", "README.md", "docs/cli.md"):
        assert (folder / name).read_bytes() == (DEPLOY.parent / name).read_bytes()
    version = subprocess.check_output([folder / "quadlake", "--version"], text=True).split()[-1]
    assert folder.name.startswith(f"quadlake-{version}-")
