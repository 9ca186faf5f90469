# `docker compose up` starts core and PostgreSQL. docs/core-operations.md covers TLS, backup and restore.
name: modgate

x-locked-down: &locked-down
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-core-image: &core-image
  build:
    context: .
    dockerfile: docker/Dockerfile
  read_only: true

services:
  core:
    <<: [*locked-down, *core-image]
    init: true
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy
    environment:
      FORWARDED_ALLOW_IPS: ${FORWARDED_ALLOW_IPS:-127.0.0.1}
      MODGATE_CORE_DATABASE: postgresql://modgate@postgres/modgate
      MODGATE_CORE_EXEC: docker compose exec core
      MODGATE_CORE_KEEP_DAYS: ${MODGATE_KEEP_DAYS:-}
      MODGATE_CORE_OIDC_ISSUER: ${MODGATE_CORE_OIDC_ISSUER:-}
      MODGATE_CORE_OIDC_CLIENT_ID: ${MODGATE_CORE_OIDC_CLIENT_ID:-}
      MODGATE_CORE_OIDC_CLIENT_SECRET: ${MODGATE_CORE_OIDC_CLIENT_SECRET:-}
      MODGATE_CORE_OIDC_ADMINS: ${MODGATE_CORE_OIDC_ADMINS:-}
      MODGATE_CORE_OIDC_APPROVERS: ${MODGATE_CORE_OIDC_APPROVERS:-}
      MODGATE_CORE_OIDC_VIEWERS: ${MODGATE_CORE_OIDC_VIEWERS:-}
      MODGATE_CORE_OIDC_DEVELOPERS: ${MODGATE_CORE_OIDC_DEVELOPERS:-}
      MODGATE_CORE_OIDC_GROUPS_CLAIM: ${MODGATE_CORE_OIDC_GROUPS_CLAIM:-}
      MODGATE_CORE_OIDC_SCOPES: ${MODGATE_CORE_OIDC_SCOPES:-}
      MODGATE_CORE_PUBLISHED_PORT: ${MODGATE_PORT:-8420}
      MODGATE_CORE_SECOND_PERSON: ${MODGATE_CORE_SECOND_PERSON:-}
      MODGATE_CORE_URL: ${MODGATE_CORE_URL:-}
      PGPASSFILE: /secrets/pgpass
    ports:
      # For more than one replica, set MODGATE_PORT to a range such as 8420-8421.
      - ${MODGATE_BIND:-127.0.0.1}:${MODGATE_PORT:-8420}:8420
    healthcheck:
      test: [CMD, python, /opt/modgate/healthcheck.py]
      interval: 10s
      timeout: 5s
      start_period: 60s
    networks: [default, database]
    tmpfs: [/tmp]
    volumes:
      - keys:/data
      - secrets:/secrets:ro

  postgres:
    <<: *locked-down
    image: postgres:17-bookworm
    user: postgres
    restart: unless-stopped
    depends_on:
      password:
        condition: service_completed_successfully
    environment:
      POSTGRES_USER: modgate
      POSTGRES_PASSWORD_FILE: /secrets/password
    healthcheck:
      # Over TCP, because the server that sets the database up listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=modgate]
      interval: 2s
      retries: 30
    networks: [database]
    volumes:
      - database:/var/lib/postgresql/data
      - secrets:/secrets:ro

  password:
    <<: [*locked-down, *core-image]
    command: [python, /opt/modgate/make_password.py]
    healthcheck:
      disable: true
    network_mode: none
    volumes:
      - secrets:/secrets

networks:
  database:
    internal: true

volumes:
  database:
  keys:
  secrets:
