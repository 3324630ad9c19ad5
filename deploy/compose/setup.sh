#!/bin/sh
# Makes the passwords, tokens and certificates that compose.yaml needs. Run it once.
set -eu
cd "$(dirname "$0")"
if [ -e .env ]; then
    echo "This has been set up already. PostgreSQL's volume depends on the password in .env." >&2
    exit 1
fi
umask 077
secret() { openssl rand -hex 24; }

../make-certificates.sh secrets DNS:catalog DNS:ingest DNS:query DNS:worker DNS:localhost IP:127.0.0.1
# The containers' user must read these. On the host, the folder keeps others out.
chmod 644 secrets/*
cat >.env <<EOF
POSTGRES_PASSWORD=$(secret)
S3_SECRET_KEY=$(secret)
SERVICE_TOKEN=$(secret)
ADMIN_TOKEN=$(secret)
EOF
echo "Next: docker compose up --build --detach"
