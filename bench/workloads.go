//go:build linux

package main

const (
	poolSize       = 16
	maxConnections = 200 // a workload with more clients has no direct run
	scale          = 20  // pgbench's: 2 million accounts, all in shared_buffers
	idleClients    = 3000
	idleWorkload   = "idle"

	user     = "postgres"
	database = "postgres"
)

type settings = map[string]string

// workload is one pgbench command line.
type workload struct {
	name    string
	clients int
	args    []string
	shared  settings // for every pooler, PgBouncer too
	ours    settings // for our builds alone
}

// workloads lists those that write last, so that the others read an untouched table.
func workloads() []workload {
	return []workload{
		{name: "select-1", clients: 1, args: []string{"-S"}},
		{name: "select-64", clients: 64, args: []string{"-S"}},
		{name: "select-1000", clients: 1000, args: []string{"-S"}},
		{name: "prepared-1000", clients: 1000, args: []string{"-S", "-M", "prepared"}},
		{name: "tpcb-64", clients: 64, args: []string{"-b", "tpcb-like"}},
	}
}
