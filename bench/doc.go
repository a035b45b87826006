//go:build linux

// Bench runs pgbench against PostgreSQL directly, through PgBouncer and through the pooler, and prints
// Markdown tables. It needs Linux.
//
// Every run gets a fresh pooler process. The targets take turns within a round, in an order that rotates
// between rounds. A figure is the median over the rounds, and a ratio is the median of the ratios within
// each round, so that a machine whose speed drifts favours no target.
//
// With pgbench, p50 and p99 come from a 10% sample of its transaction log. CPU is the user and system time of the
// pooler's process. Memory is the growth in resident size after the first 100 clients, read 5 s after the last login.
//
// The workloads, most with their number of clients in the name:
//
//   - select-1, select-64: pgbench -S. tls-64 adds TLS 1.3 between it and the pooler.
//   - prepared-1000: pgbench -S -M prepared. It needs -seconds 5, since through PgBouncer shorter rounds can end
//     before anything is measured.
//   - scram-login: 8 clients of pgbench -S -C, with a SCRAM login for each transaction.
//   - copy-in, copy-out, large-result: 4 clients, with 4,096 rows of 1 kB in each transaction.
//   - pipelined-256: pgbench -S -M extended, with pipeline_depth = 16. In pipelined-slow 1% of queries sleep 50 ms,
//     and the latencies are those of the others.
//   - tenants-64: each client sets app.tenant to a value of its own, and goes on as pgbench -S -M prepared.
//   - think-time-128: BEGIN, one SELECT and COMMIT, 2 ms apart.
//   - tpcb-64: pgbench -b tpcb-like.
//   - catalog-select: 64 clients of pgbench -S, beside 5,000 functions and 2,000 tables. catalog-set-tenant calls
//     set_tenant() before each query.
//   - catalog-5000, catalog-50000: one client with 20 reads, then 20 writes, a second, beside that schema or one of
//     ten times its size. catalog-500-databases does so for 5 of 500 names of one database with a tenth of it. The
//     server's time is the logged duration of the pooler's own statements.
//   - clients-100, clients-10000: SELECT 1 in turn, 50 at a time.
//   - pools-1, pools-1000: 1,000 clients run SELECT 1 in turn, 16 at a time, in one pool or in a pool each.
//   - flood: 48 batch clients of 100 ms and one checkout client of SELECT 1, on a pool of 8. flood-reserved reserves
//     one connection for checkout.
//   - surge: 200 arrivals a second of 40 ms each, on a pool of 4 with queue_delay_target = 0.05, and then 50 a second.
//   - weights: two applications, of 20 ms and of 200 ms, with 32 clients on a pool of 8.
//   - standbys-64, standbys-64-writes, standbys-1-writes: pgbench -S with read_routing = "auto" and two standbys, the
//     last two beside 200 direct commits a second.
//   - idle: 10,000 clients log in, run SELECT 1 and stay.
package main
