#!/usr/bin/env bash
# Tests Quadlake against programs that others wrote: the Python clients, GDAL, GeoPandas, DuckDB,
# SedonaDB, osmium, PostgreSQL, SeaweedFS's S3, Helm and a Kubernetes API server. Installs them on
# the first run, and starts the servers on loopback. Arguments go to pytest.
#
#   QUADLAKE_PYTHON_ENV     a Python environment that has outside/requirements.txt already
#   QUADLAKE_GDAL_ENV       a folder whose bin/ has GDAL with its Parquet driver and its Python, PostGIS,
#                           and osmium, unless that is on the PATH
#   QUADLAKE_OPS_ENV        a folder whose bin/ has weed, etcd, kube-apiserver, kubectl and helm
#   QUADLAKE_BIN            the binary to test, in place of a fresh dev build
#   QUADLAKE_CATALOG_SUITE  with QUADLAKE_BIN, the catalog's `postgres` test binary, if it is to run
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

# Installs packages from conda-forge in a folder, unless it has exactly these already.
conda_install() {
    local folder=$1
    shift
    [[ -e $folder/installed && $(<"$folder/installed") == "$*" ]] && return
    if ! command -v micromamba >/dev/null; then
        echo "These come from conda-forge, so install micromamba: $*" >&2
        exit 1
    fi
    rm -rf "$folder"
    micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@"
    echo "$*" >"$folder/installed"
}

if [[ -z ${QUADLAKE_GDAL_ENV:-} ]]; then
    QUADLAKE_GDAL_ENV=$target/outside/gis
    # Under root, PostgreSQL runs as nobody, who may not be able to enter the repository.
    ((EUID != 0)) || QUADLAKE_GDAL_ENV=/var/cache/quadlake-tests/gis
    conda_install "$QUADLAKE_GDAL_ENV" gdal=3.12 libgdal-arrow-parquet=3.12 postgis=3.6 osmium-tool=1.19
fi
if [[ -z ${QUADLAKE_OPS_ENV:-} ]]; then
    QUADLAKE_OPS_ENV=$target/outside/ops
    conda_install "$QUADLAKE_OPS_ENV" seaweedfs=4.18 etcd=3.4 kubernetes-server=1.34 \
        kubernetes-client=1.34 kubernetes-helm=4.2
fi

if [[ -z ${QUADLAKE_BIN:-} ]]; then
    cargo build --workspace --locked
    QUADLAKE_BIN=$target/debug/quadlake
    QUADLAKE_CATALOG_SUITE=$(cargo test --workspace --locked --test postgres --no-run --message-format json |
        sed -n 's/.*"executable":"\([^"]*\/postgres-[^"]*\)".*/\1/p')
fi
export QUADLAKE_BIN QUADLAKE_CATALOG_SUITE QUADLAKE_GDAL_ENV QUADLAKE_OPS_ENV
exec "$python_env/bin/python" -m pytest integration-tests/outside "$@"
