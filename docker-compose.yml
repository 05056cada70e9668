# Slipway on one machine, with models on its processor. See docs/how-to/run-with-compose.md.
#
#   sh deploy/compose/make-env.sh
#   docker compose up --detach --build --wait
name: slipway

x-service: &service
  restart: unless-stopped
  logging:
    driver: local

x-health: &health
  interval: 5s
  timeout: 5s
  retries: 5
  start_period: 2m

x-slipway-image: &slipway-image
  image: slipway:0.1.0
  # It is built here. One of that name in a registry is a stranger's.
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: ['no-new-privileges:true']

x-slipway-role: &slipway-role
  <<: [*service, *slipway-image]
  network_mode: service:namespaces
  pid: service:namespaces
  # The worker leaves within 3.5 s.
  stop_grace_period: 10s
  tmpfs: ['/tmp:mode=1777']
  volumes:
    # A new volume takes the mode of the image's folder, and this one is open to the image's user.
    - home:/var/tmp
    - ./deploy/compose:/etc/slipway:ro
  depends_on:
    namespaces: { condition: service_started, restart: true }
    postgres: { condition: service_healthy }
    seaweedfs: { condition: service_healthy }
    temporal-namespace: { condition: service_completed_successfully }

x-slipway-environment: &slipway-environment
  SLIPWAY_HOME: /var/tmp/slipway
  SLIPWAY_CACHE: /var/tmp/cache
  SLIPWAY_DATABASE_URL: postgres://slipway@postgres:5432/slipway
  PGPASSWORD: &postgres-password ${POSTGRES_PASSWORD:?run sh deploy/compose/make-env.sh}
  TEMPORAL_ADDRESS: temporal:7233
  TEMPORAL_NAMESPACE: slipway
  AWS_ENDPOINT_URL: http://seaweedfs:8333
  AWS_REGION: us-east-1
  AWS_ACCESS_KEY_ID: slipway
  AWS_SECRET_ACCESS_KEY: &s3-secret ${S3_SECRET_KEY:?run sh deploy/compose/make-env.sh}

services:
  # Models are processes of the worker's, which the server finds by pid and reaches on 127.0.0.1. This container
  # only holds the process and network namespaces that the two share, so that either can restart alone.
  # A new image replaces it first, which ends both, so two versions never run together.
  namespaces:
    <<: [*service, *slipway-image]
    build: .
    init: true
    entrypoint: [sleep, infinity]
    ports: ['127.0.0.1:${SLIPWAY_PORT:-7480}:7480']

  worker:
    <<: *slipway-role
    command: [worker, --config, /etc/slipway/slipway.yaml, --ready-file, /tmp/worker.ready]
    environment:
      <<: *slipway-environment
      HF_TOKEN:
      HF_ENDPOINT:
    healthcheck:
      <<: *health
      test: [CMD-SHELL, 'test -s /tmp/worker.ready && kill -0 "$$(cat /tmp/worker.ready)"']

  server:
    <<: *slipway-role
    command: [server, --config, /etc/slipway/slipway.yaml, --host, 0.0.0.0, --port, '7480']
    environment:
      <<: *slipway-environment
      SLIPWAY_ADMIN_KEY: ${SLIPWAY_ADMIN_KEY:?run sh deploy/compose/make-env.sh}
      SLIPWAY_TEMPORAL_UI: http://127.0.0.1:${TEMPORAL_UI_PORT:-8233}
    healthcheck:
      <<: *health
      test: [CMD, node, --eval, "fetch('http://127.0.0.1:7480/healthz').then(({ ok }) => process.exit(ok ? 0 : 1))"]

  postgres:
    <<: *service
    image: postgres:16.14-bookworm
    # Each of Temporal's four services keeps pools of its own.
    command: [postgres, -c, max_connections=200]
    environment:
      POSTGRES_USER: slipway
      POSTGRES_PASSWORD: *postgres-password
      POSTGRES_DB: slipway
    volumes: ['postgres:/var/lib/postgresql/data']
    healthcheck:
      <<: *health
      # Over TCP, since the server that the image starts to set itself up answers on the socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, slipway]

  seaweedfs:
    <<: *service
    image: chrislusf/seaweedfs:4.18
    command:
      - server
      - -dir=/data
      # Only S3 asks for a key, so the master, the volumes and the filer stay inside the container.
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port=8333
      - -s3.port.iceberg=0
      - -master.peers=none
      - -master.telemetry=false
      - -master.volumePreallocate=false
      - -master.volumeSizeLimitMB=256
      - -volume.max=0
    environment:
      AWS_ACCESS_KEY_ID: slipway
      AWS_SECRET_ACCESS_KEY: *s3-secret
    volumes: ['seaweedfs:/data']
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, 'http://127.0.0.1:8333/healthz']

  temporal-schema:
    image: temporalio/admin-tools:1.31.0
    entrypoint: [/bin/sh, /etc/slipway/temporal-schema.sh]
    environment:
      SQL_PASSWORD: *postgres-password
    volumes: ['./deploy/compose:/etc/slipway:ro']
    depends_on:
      postgres: { condition: service_healthy }

  temporal:
    <<: *service
    image: temporalio/server:1.31.0
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: slipway
      POSTGRES_PWD: *postgres-password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/slipway/temporal.yaml
      TEMPORAL_VERSION_CHECK_DISABLED: 1
    volumes: ['./deploy/compose:/etc/slipway:ro']
    ports: ['127.0.0.1:${TEMPORAL_PORT:-7233}:7233']
    depends_on:
      temporal-schema: { condition: service_completed_successfully }
    healthcheck:
      <<: *health
      test: [CMD, nc, -z, 127.0.0.1, '7233']

  temporal-namespace:
    image: temporalio/admin-tools:1.31.0
    entrypoint: [/bin/sh, /etc/slipway/temporal-namespace.sh]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_NAMESPACE: slipway
    volumes: ['./deploy/compose:/etc/slipway:ro']
    depends_on:
      temporal: { condition: service_healthy }

  temporal-ui:
    <<: *service
    image: temporalio/ui:2.49.1
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_DEFAULT_NAMESPACE: slipway
      # It is served over plain HTTP.
      TEMPORAL_CSRF_COOKIE_INSECURE: 'true'
    ports: ['127.0.0.1:${TEMPORAL_UI_PORT:-8233}:8080']
    depends_on:
      temporal: { condition: service_healthy }
    healthcheck:
      <<: *health
      test: [CMD, nc, -z, 127.0.0.1, '8080']

volumes:
  home:
  postgres:
  seaweedfs:
