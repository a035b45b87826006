//go:build linux

package main

import (
	"context"
	"strconv"
)

const (
	poolSize       = 16
	maxConnections = 1100
	maxDirect      = 200 // A workload with more clients has no direct run.
	scale          = 20  // This gives 2 million accounts, which fit in shared_buffers.
	idleClients    = 10000
	idleRounds     = 1 // Memory, unlike time, is the same in every run.
	idleWorkload   = "idle"

	user     = "postgres"
	database = "postgres"
)

// tenantScript is "pgbench -S" after each client has set a value of its own.
const tenantScript = `\if :first
SELECT set_config('app.tenant', :client_id::text, false);
\set first 0
\endif
\set aid random(1, 100000 * :scale)
SELECT abalance FROM pgbench_accounts WHERE aid = :aid;
`

// setTenantScript is "pgbench -S" after a call of a function that sets the client's own value.
const setTenantScript = `\set aid random(1, 100000 * :scale)
SELECT set_tenant(:client_id);
SELECT abalance FROM pgbench_accounts WHERE aid = :aid;
`

// thinkTimeScript is a transaction whose client works, or is far away, between its statements.
const thinkTimeScript = `\set aid random(1, 100000 * :scale)
BEGIN;
\sleep 2 ms
SELECT abalance FROM pgbench_accounts WHERE aid = :aid;
\sleep 2 ms
COMMIT;
`

type settings = map[string]string

// workload is one pgbench command line, or an operation.
type workload struct {
	name    string
	clients int
	args    []string
	script  string // script runs beside any built-in one, with a weight of 1.

	operation      operation
	workers, pools int

	standbys bool // standbys gives our builds two, and read_routing.

	schema schema // schema is the database to run in. The zero value has only pgbench's tables.

	shared       settings // shared applies to every pooler, PgBouncer too, and rules out a direct run.
	ours         settings // ours applies to our builds alone, and so do these sections.
	applications map[string]settings
}

// workloads lists those that write last, so that the others read an untouched table.
func workloads() []workload {
	selects := []string{"-S"}
	pipelined := settings{"pipeline_depth": "16"}
	mostlySelects := []string{"-b", "select-only@99", "-M", "extended"}
	large := schema{functions: 5000, tables: 2000, accounts: true}
	slow := "SELECT pg_sleep(0.05);"
	return []workload{
		{name: "select-1", clients: 1, args: selects},
		{name: "select-64", clients: 64, args: selects},
		{name: "prepared-1000", clients: 1000, args: []string{"-S", "-M", "prepared"}},
		{name: "tls-64", clients: 64, args: selects, shared: tlsSettings()},
		{name: "scram-login", clients: 8, args: []string{"-S", "-C"}, shared: settings{"auth_type": "scram-sha-256"}},
		{name: "copy-in", clients: 4, workers: 4, operation: copyIn()},
		{name: "copy-out", clients: 4, workers: 4, operation: copyOut},
		{name: "large-result", clients: 4, workers: 4, operation: statement("TABLE bulk")},
		{name: "pipelined-256", clients: 256, args: []string{"-S", "-M", "extended"}, ours: pipelined},
		{name: "pipelined-slow", clients: 256, args: mostlySelects, script: slow, ours: pipelined},
		{name: "tenants-64", clients: 64, args: []string{"-n", "-M", "prepared", "-s", strconv.Itoa(scale), "-D", "first=1"}, script: tenantScript},
		{name: "think-time-128", clients: 128, args: []string{"-n", "-s", strconv.Itoa(scale)}, script: thinkTimeScript},
		{name: "catalog-select", clients: 64, args: selects, schema: large},
		{name: "catalog-set-tenant", clients: 64, args: []string{"-n", "-s", strconv.Itoa(scale)}, script: setTenantScript, schema: large},
		{name: "clients-100", clients: 100, workers: 50, operation: statement("SELECT 1"), shared: settings{}},
		{name: "clients-10000", clients: 10000, workers: 50, operation: statement("SELECT 1")},
		{name: "pools-1", clients: 1000, workers: poolSize, pools: 1, operation: statement("SELECT 1")},
		{name: "pools-1000", clients: 1000, workers: poolSize, pools: 1000, operation: statement("SELECT 1")},
		{name: "tpcb-64", clients: 64, args: []string{"-b", "tpcb-like"}},
	}
}

// catalogWorkloads measure what it costs to read and watch a catalog. Each pool is a database of its own to the pooler,
// although all lead to one on the server. The first workers of them have traffic, and the rest are idle.
func catalogWorkloads() []workload {
	return []workload{
		{name: "catalog-5000", pools: 1, workers: 1, schema: schema{functions: 5000, tables: 2000}, shared: settings{}},
		{name: "catalog-50000", pools: 1, workers: 1, schema: schema{functions: 50000, tables: 20000}, shared: settings{}},
		{name: "catalog-500-databases", pools: 500, workers: 5, schema: schema{functions: 500, tables: 200}, shared: settings{}},
	}
}

// specialWorkload has a measurement and columns of its own.
type specialWorkload struct {
	workload
	measure func(*harness, context.Context, *endpoint, workload) (result, error)
	columns []metric
}

func specialWorkloads() []specialWorkload { return append(overloadWorkloads(), standbyWorkloads()...) }
