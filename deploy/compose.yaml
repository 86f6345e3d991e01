# PostgreSQL, Redis, the web server, two workers and Flower on one host; see docs/deployment.md.
name: order-recalc

x-app: &app
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  restart: unless-stopped
  stop_grace_period: 40s
  # Any variable of docs/configuration.md may be added to this file.
  env_file: .env
  environment:
    SECRET_KEY: ${SECRET_KEY:?set it in deploy/.env}
    DATABASE_URL: postgresql://orders:${POSTGRES_PASSWORD:?set it in deploy/.env}@postgres/orders
    REDIS_URL: redis://:${REDIS_PASSWORD:?set it in deploy/.env}@redis:6379/0
    RECALC_FLOWER_URL: ${RECALC_FLOWER_URL:-http://127.0.0.1:5555/}
    FLOWER_BASIC_AUTH: admin:${FLOWER_PASSWORD:?set it in deploy/.env}
    LOG_FORMAT: ${LOG_FORMAT:-json}
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: orders
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=orders]
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    restart: unless-stopped
    # Nothing is saved to disk: after a restart, the sweep refills Redis from the database.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30

  migrate:
    <<: *app
    command: [order-recalc, migrate]
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  web:
    <<: *app
    command: [order-recalc, serve, --host, 0.0.0.0, --workers, "2"]
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8000/readyz")
      interval: 10s

  worker:
    <<: *app
    command: [celery, -A, config, worker]
    deploy:
      replicas: 2

  flower:
    <<: *app
    command: [celery, -A, config, flower, --address=0.0.0.0]
    ports:
      - 127.0.0.1:5555:5555

volumes:
  postgres:
