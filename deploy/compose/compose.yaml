# A whole cluster on one machine. Run ./setup.sh first; docs/cluster.md has the steps.
name: quadlake

x-environment: &environment
  QUADLAKE_WAREHOUSE: s3://lake/warehouse
  QUADLAKE_CATALOG: grpc+tls://catalog:50051
  QUADLAKE_TOKEN: ${SERVICE_TOKEN:?run ./setup.sh first}
  QUADLAKE_TLS_CERT: /run/secrets/tls.crt
  QUADLAKE_TLS_KEY: /run/secrets/tls.key
  QUADLAKE_TLS_CA: /run/secrets/ca.crt
  QUADLAKE_TLS_CLIENT_CERT: /run/secrets/tls.crt
  QUADLAKE_TLS_CLIENT_KEY: /run/secrets/tls.key
  QUADLAKE_MEMORY_LIMIT: 1GB
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_ACCESS_KEY_ID: quadlake
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY}

x-quadlake: &quadlake
  build:
    context: ../..
    dockerfile: deploy/Dockerfile
  environment: *environment
  secrets: [ca.crt, tls.crt, tls.key]
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  depends_on: [catalog]

services:
  catalog:
    <<: *quadlake
    command: [serve, catalog, --tls-client-ca, /run/secrets/ca.crt]
    environment:
      <<: *environment
      QUADLAKE_CATALOG: postgres://quadlake:${POSTGRES_PASSWORD}@postgres/quadlake
    depends_on: [postgres, s3]

  ingest:
    <<: *quadlake
    command: [serve, ingest, --tls-client-ca, /run/secrets/ca.crt]

  worker:
    <<: *quadlake
    command: [serve, worker, --tls-client-ca, /run/secrets/ca.crt]
    deploy:
      replicas: 2

  query:
    <<: *quadlake
    command: [serve, query, --ingest, "grpc+tls://ingest:50051", --workers, "dns+tls://worker:50051"]
    environment:
      <<: *environment
      QUADLAKE_TOKENS: admin ${ADMIN_TOKEN} admin
    ports: ["127.0.0.1:50051:50051"]

  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: quadlake
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql"]
    restart: unless-stopped

  s3:
    image: chrislusf/seaweedfs:4.18
    # Only the S3 port, which checks keys, is open to the other containers. The first upload makes the bucket.
    command: [server, -dir=/data, -ip=127.0.0.1, -ip.bind=127.0.0.1, -s3, -s3.ip.bind=0.0.0.0, -s3.port.iceberg=0]
    environment:
      AWS_ACCESS_KEY_ID: quadlake
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY}
    volumes: ["s3:/data"]
    restart: unless-stopped

volumes:
  postgres:
  s3:

secrets:
  ca.crt: { file: secrets/ca.crt }
  tls.crt: { file: secrets/tls.crt }
  tls.key: { file: secrets/tls.key }
