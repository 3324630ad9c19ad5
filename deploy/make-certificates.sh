#!/bin/sh
# Makes a private authority, and one certificate that every service can use as server and as client.
#
#   make-certificates.sh FOLDER DNS:catalog DNS:query IP:127.0.0.1 ...
#
# Writes ca.crt, tls.crt and tls.key, good for a year. The authority's key is not kept.
set -eu
[ $# -ge 2 ] || { sed -n '2,6s/^# \{0,1\}//p' "$0" >&2; exit 2; }
umask 077
mkdir -p "$1"
cd "$1"
shift
names=$(IFS=,; echo "$*")
trap 'rm -f ca.key' EXIT

certify() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 -config /dev/null "$@"
}
certify -subj "/CN=Quadlake authority" -keyout ca.key -out ca.crt \
    -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign \
    -addext subjectKeyIdentifier=hash
certify -subj /CN=quadlake -keyout tls.key -out tls.crt -CA ca.crt -CAkey ca.key \
    -addext basicConstraints=critical,CA:FALSE -addext extendedKeyUsage=serverAuth,clientAuth \
    -addext authorityKeyIdentifier=keyid -addext "subjectAltName=$names"
