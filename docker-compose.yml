# docs/deployment.md says how to start this.
name: cellwright

x-cellwright: &cellwright
  build: .
  image: cellwright:local
  user: "${CELLWRIGHT_USER:-1000:1000}"
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes:
    - "${CELLWRIGHT_STUDIES:?Set it to the folder that holds your studies}:/studies"
    - home:/home/cellwright

x-prefect: &prefect
  PREFECT_API_URL: http://prefect:4200/api

x-often: &often
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 90s

services:
  postgres:
    image: postgres:16.9-bookworm
    user: postgres
    restart: unless-stopped
    environment:
      POSTGRES_USER: prefect
      POSTGRES_PASSWORD: "${POSTGRES_PASSWORD:?Set it to a password of your own}"
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *often
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, prefect]

  prefect:
    <<: *cellwright
    command: [prefect, server, start, --host, 0.0.0.0, --port, "4200"]
    volumes: ["home:/home/cellwright"]
    environment:
      PREFECT_SERVER_DATABASE_DRIVER: postgresql+asyncpg
      PREFECT_SERVER_DATABASE_HOST: postgres
      PREFECT_SERVER_DATABASE_PORT: "5432"
      PREFECT_SERVER_DATABASE_NAME: prefect
      PREFECT_SERVER_DATABASE_USER: prefect
      PREFECT_SERVER_DATABASE_PASSWORD: "${POSTGRES_PASSWORD:?Set it to a password of your own}"
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
      PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200,http://localhost:4200
    ports: ["127.0.0.1:4200:4200"]
    depends_on:
      postgres: { condition: service_healthy }
    healthcheck:
      <<: *often
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:4200/api/health')"]

  worker:
    <<: *cellwright
    command: [sh, -c, "cellwright deploy --pool cellwright && exec prefect worker start --pool cellwright --limit 2 --with-healthcheck"]
    environment:
      <<: *prefect
      CELLWRIGHT_SCHEDULER: tcp://dask-scheduler:8786
      CELLWRIGHT_QDRANT_URL: http://qdrant:6333
      # Passed on if they are set.
      CELLWRIGHT_MODEL:
      CELLWRIGHT_BASE_URL:
      CELLWRIGHT_API_KEY:
      OPENAI_API_KEY:
      ANTHROPIC_API_KEY:
    depends_on:
      prefect: { condition: service_healthy }
      dask-worker: { condition: service_healthy }
      qdrant: { condition: service_healthy }
    healthcheck:
      <<: *often
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/health')"]

  dask-scheduler:
    <<: *cellwright
    command: [dask, scheduler, --host, dask-scheduler, --port, "8786", --dashboard-address, "0.0.0.0:8787"]
    volumes: ["home:/home/cellwright"]
    environment: *prefect
    ports: ["127.0.0.1:8787:8787"]
    healthcheck:
      <<: *often
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8787/health')"]

  dask-worker:
    <<: *cellwright
    command: [dask, worker, "tcp://dask-scheduler:8786", --nthreads, "1", --memory-limit, "0", --dashboard-address, "127.0.0.1:8790"]
    environment: *prefect
    deploy:
      replicas: 2
    depends_on:
      dask-scheduler: { condition: service_healthy }
    healthcheck:
      <<: *often
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8790/health')"]

  qdrant:
    image: qdrant/qdrant:v1.14.1-unprivileged
    restart: unless-stopped
    environment:
      QDRANT__TELEMETRY_DISABLED: "true"
      QDRANT__STORAGE__STORAGE_PATH: /var/tmp/storage
    volumes: ["qdrant:/var/tmp"] # a new volume there can be written by a user who is not root
    healthcheck:
      <<: *often
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/6333"]

volumes:
  home:
  postgres:
  qdrant:
