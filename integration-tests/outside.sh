#!/usr/bin/env bash
# Tests Quadlake against programs that others wrote: the Python clients, GDAL, GeoPandas, DuckDB and
# SedonaDB. Installs them under target/ on the first run. Arguments go to pytest.
#
#   QUADLAKE_PYTHON_ENV  a Python environment that has outside/requirements.txt already
#   QUADLAKE_GDAL_ENV    a folder with bin/ogrinfo, from a GDAL that has the Parquet driver
#   QUADLAKE_BIN         the binary to test, in place of a fresh dev build
set -euo pipefail
cd "$(dirname "$0")/.."
target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
requirements=integration-tests/outside/requirements.txt

python_env=${QUADLAKE_PYTHON_ENV:-$target/outside/python}
if [[ -z ${QUADLAKE_PYTHON_ENV:-} ]] && ! cmp -s $requirements "$python_env/requirements.txt"; then
    python3 -m venv --clear "$python_env"
    "$python_env/bin/pip" install --quiet --disable-pip-version-check --requirement $requirements
    cp $requirements "$python_env/requirements.txt"
fi

gdal_env=${QUADLAKE_GDAL_ENV:-$target/outside/gdal}
if [[ -z ${QUADLAKE_GDAL_ENV:-} && ! -e $gdal_env/installed ]]; then
    if ! command -v micromamba >/dev/null; then
        echo "GDAL comes from conda-forge: install micromamba, or set QUADLAKE_GDAL_ENV." >&2
        exit 1
    fi
    rm -rf "$gdal_env"
    micromamba create --yes --quiet --prefix "$gdal_env" --override-channels --channel conda-forge \
        libgdal-core=3.12 libgdal-arrow-parquet=3.12
    touch "$gdal_env/installed"
fi

if [[ -z ${QUADLAKE_BIN:-} ]]; then
    cargo build --workspace --locked
fi
export QUADLAKE_BIN=${QUADLAKE_BIN:-$target/debug/quadlake} QUADLAKE_GDAL_ENV=$gdal_env
exec "$python_env/bin/python" -m pytest integration-tests/outside "$@"
