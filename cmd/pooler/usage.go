package main

// usage takes the list of flags. A test starts from its example file.
const usage = `pooler is a PostgreSQL connection pooler.

Usage:
  pooler [FLAGS] --url URL  pool one server, for one user
  pooler [FLAGS] FILE       run with a TOML file, or with PgBouncer's .ini
  pooler check FILE         validate a configuration without starting
  pooler convert FILE.ini   print TOML that behaves the same
  pooler plan FLAGS         see whether a deployment fits its server; has its own --help
  pooler completion SHELL   print the completion script for bash, fish or zsh

Flags:
%s
Start it, then connect to port 6432 with the same user and password:
  pooler --url postgres://app:secret@db.example.com:5432/app
  psql postgres://app:secret@127.0.0.1:6432/app
  psql postgres://app:secret@127.0.0.1:6432/pgbouncer -c 'SHOW HELP'

That is transaction pooling over 20 server connections. For more users, write a file:
  [pooler]
  auth_file = "userlist.txt"  # a line for each user: "app" "secret"
  admin_users = ["app"]
  [databases."*"]
  host = "db.example.com"

POOLER_<SETTING> overrides a setting, as in POOLER_LISTEN_ADDR='*',
POOLER_DEFAULT_POOL_SIZE=50 or POOLER_HTTP_ADDR=127.0.0.1:9127 (status page and metrics).
SHOW CONFIG lists the settings, and docs/configuration.md explains them.
`
