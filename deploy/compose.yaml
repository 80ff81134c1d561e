# A hospital's site on one Docker host, behind a TLS proxy on that host. See docs/operating.md.
name: chartsift

x-environment: &environment
  DATABASE_URL: postgresql://chartsift:${POSTGRES_PASSWORD:?set it to letters and digits}@postgres/chartsift
  BROKER_URL: redis://redis:6379/0
  CHARTSIFT_URL: ${CHARTSIFT_URL:?set it to the https address that people use}
  # The proxy comes through Docker's gateway, and the port is open on the host's loopback alone.
  CHARTSIFT_PROXY: "*"
  TZ: ${TZ:-UTC}
  # It names a file of the host, which the containers find at another path.
  REQUESTS_CA_BUNDLE: "${REQUESTS_CA_BUNDLE:+/etc/chartsift-ca.pem}"
  # These are passed on if they are set.
  CHARTSIFT_API_RATE:
  CHARTSIFT_IDLE_MINUTES:
  EMAIL_FROM:
  EMAIL_URL:
  OIDC_CLIENT_ID:
  OIDC_CLIENT_SECRET:
  OIDC_URL:
  OIDC_USERNAME_CLAIM:

x-chartsift: &chartsift
  build: { context: .., dockerfile: deploy/Dockerfile }
  environment: *environment
  volumes:
    - data:/data
    - ${CHARTSIFT_INBOX:-inbox}:/data/inbox
    - ${REQUESTS_CA_BUNDLE:-/dev/null}:/etc/chartsift-ca.pem:ro
  restart: unless-stopped
  init: true

x-worker: &worker
  <<: *chartsift
  depends_on: { web: { condition: service_healthy } }
  # When every core is busy, pages go first. The web server has the default of 1024.
  cpu_shares: 128

services:
  postgres:
    image: postgres:15
    command: -c shared_buffers=4GB -c max_wal_size=8GB -c random_page_cost=1.1 -c default_toast_compression=lz4
      -c log_error_verbosity=terse -c log_min_error_statement=panic
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_ADMIN_PASSWORD:?set it to another password, which Chartsift is not given}
    configs: [{ source: role, target: /docker-entrypoint-initdb.d/role.sql }]
    volumes: ["postgres:/var/lib/postgresql/data"]
    shm_size: 1g
    healthcheck: { test: [CMD, pg_isready, -h, 127.0.0.1, -U, chartsift], interval: 5s, retries: 24 }
    restart: unless-stopped

  redis:
    image: redis:7
    # It holds only job ids, which are sent again if they are lost.
    command: [redis-server, --save, ""]
    restart: unless-stopped

  web:
    <<: *chartsift
    command: [serve, --host, 0.0.0.0, --port, "8000", --without, default, --without, train, --without, predict]
    ports: ["127.0.0.1:8000:8000"]
    depends_on: { postgres: { condition: service_healthy }, redis: { condition: service_started } }
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 10s
      start_period: 2m

  default:
    <<: *worker
    command: [worker, default]

  predict:
    <<: *worker
    command: [worker, predict]
    environment: { <<: *environment, OMP_NUM_THREADS: "1" }
    deploy: { replicas: 2 }

  train:
    <<: *worker
    command: [worker, train]

  # In place of `train`: docker compose --profile gpu up --detach --scale train=0
  gpu:
    <<: *worker
    command: [worker, train]
    profiles: [gpu]
    deploy: { resources: { reservations: { devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }] } } }

configs:
  role:
    content: |
      CREATE ROLE chartsift LOGIN PASSWORD '${POSTGRES_PASSWORD}';
      CREATE DATABASE chartsift OWNER chartsift;

volumes:
  data:
  inbox:
  postgres:
