//go:build linux

package main

import "strconv"

const (
	poolSize       = 16
	maxConnections = 200 // a workload with more clients has no direct run
	scale          = 20  // pgbench's: 2 million accounts, all in shared_buffers
	idleClients    = 3000
	idleWorkload   = "idle"

	user     = "postgres"
	database = "postgres"
)

// tenantScript is "pgbench -S" after each client has set a value of its own.
const tenantScript = `\if :first
SET app.tenant = :client_id;
\set first 0
\endif
\set aid random(1, 100000 * :scale)
SELECT abalance FROM pgbench_accounts WHERE aid = :aid;
`

type settings = map[string]string

// workload is one pgbench command line.
type workload struct {
	name    string
	clients int
	args    []string
	script  string   // in place of a built-in one
	shared  settings // for every pooler, PgBouncer too; such a workload has no direct run
	ours    settings // for our builds alone
}

// workloads lists those that write last, so that the others read an untouched table.
func workloads() []workload {
	return []workload{
		{name: "select-1", clients: 1, args: []string{"-S"}},
		{name: "select-64", clients: 64, args: []string{"-S"}},
		{name: "select-1000", clients: 1000, args: []string{"-S"}},
		{name: "prepared-1000", clients: 1000, args: []string{"-S", "-M", "prepared"}},
		{name: "tenants-64", clients: 64, args: []string{"-n", "-s", strconv.Itoa(scale), "-D", "first=1"}, script: tenantScript},
		{name: "pipelined-256", clients: 256, args: []string{"-S", "-M", "extended"}, ours: settings{"pipeline_depth": "16"}},
		{name: "tls-64", clients: 64, args: []string{"-S"}, shared: tlsSettings()},
		{name: "scram-login", clients: 8, args: []string{"-S", "-C"}, shared: settings{"auth_type": "scram-sha-256"}},
		{name: "tpcb-64", clients: 64, args: []string{"-b", "tpcb-like"}},
	}
}
