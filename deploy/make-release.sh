#!/bin/sh
# Packs a release: quadlake-VERSION-SYSTEM-MACHINE.tar.gz, with its checksum beside it.
#
#   make-release.sh FOLDER [BINARY]
#
# Builds the binary, unless given one that was built from this checkout for this machine.
set -eu
[ $# -eq 1 ] || [ $# -eq 2 ] || { sed -n '2,6s/^# \{0,1\}//p' "$0" >&2; exit 2; }
root=$(cd "$(dirname "$0")/.." && pwd)

# Inside FOLDER, so that the archive appears whole or not at all.
mkdir -p "$1"
stage=$(mktemp -d "$1/.staging-XXXXXX")
trap 'rm -rf "$stage"' EXIT
trap 'exit 1' INT TERM

if [ $# -eq 2 ]; then
    install -m 755 "$2" "$stage/quadlake"
else
    cargo install --locked --no-track --path "$root/services/quadlake" --root "$stage"
    mv "$stage/bin/quadlake" "$stage/"
fi
version=$("$stage/quadlake" --version)
name=quadlake-${version##* }-$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m)

mkdir "$stage/$name"
mv "$stage/quadlake" "$stage/$name/"
# Only what git tracks: deploy/compose may hold secrets, and clients/ installed packages.
git -C "$root" ls-files -z LICENSE README.md CHANGELOG.md docs clients deploy proto >"$stage/files"
tar -C "$root" --null -T - -cf - <"$stage/files" >"$stage/tracked.tar"
tar -C "$stage/$name" -xf "$stage/tracked.tar"
chmod -R a+rX "$stage/$name"
tar -C "$stage" --owner=0 --group=0 --numeric-owner -czf "$stage/$name.tar.gz" "$name"
(cd "$stage" && sha256sum "$name.tar.gz" >"$name.tar.gz.sha256")

mv "$stage/$name.tar.gz" "$stage/$name.tar.gz.sha256" "$1/"
echo "$1/$name.tar.gz"
