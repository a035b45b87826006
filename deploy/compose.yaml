# PostgreSQL with the pooler in front of it:
#
#     export POSTGRES_PASSWORD=$(openssl rand -hex 16)
#     docker compose -f deploy/compose.yaml up --build -d
#     psql postgres://app:$POSTGRES_PASSWORD@127.0.0.1:6432/app
name: pooler

services:
  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: app
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password of letters and digits}
    volumes:
      - data:/var/lib/postgresql
    healthcheck:
      # Over TCP, because the server that sets up a new volume answers on its Unix socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, app]
      interval: 2s
      retries: 30

  pooler:
    build: ..
    environment:
      POOLER_URL: postgres://app:${POSTGRES_PASSWORD}@postgres:5432/app
      POOLER_HTTP_ADDR: ":9127"
      POOLER_UNIX_SOCKET_DIR: ""
    ports:
      - 127.0.0.1:6432:6432
      - 127.0.0.1:9127:9127
    depends_on:
      postgres:
        condition: service_healthy
    stop_grace_period: 30s # longer than drain_timeout
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  data:
