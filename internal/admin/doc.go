// Package admin is the console: the commands that a client sends to the database "pgbouncer".
//
// Results have PgBouncer 1.25's columns, types, order and command tags, because exporters and
// scripts depend on all four. Access is checked for each command. A query with a mistake anywhere
// in it runs none of its commands. Both query protocols are spoken. The console reads snapshots
// only, so a reader who stalls holds up no other client.
package admin
