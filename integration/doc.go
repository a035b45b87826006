// Package integration tests the pooler as its users meet it: a process with a file, between real clients
// and a real PostgreSQL. Each test has its own database and pooler. A panic or a race report in that
// pooler's log fails the test.
//
// The harness_*_test.go files hold the tools, and every other file covers one feature. Where PostgreSQL
// defines the right answer, a test states none: it plays one script directly and pooled, and compares.
//
// Run with -count=1, because Go's test cache does not see the pooler's sources. The environment can set:
//
//	RACE=1          build the pooler with the race detector
//	PG_BINDIR=dir   choose the PostgreSQL version
//	IO_URING=off    run every pooler without io_uring
//	READ_ROUTING=1  route the reads of each comparison to a standby
//	OLD_BINARY=f    an earlier release, to take over from
//	TEST_BINARY=f   test this executable and build nothing
//	TEST_SEEDS=n    play n random scripts
//	TEST_SEED=n     play that one random script
//
// # The ledger
//
// Sixteen clients share three backends. They read, change a setting, and write two-row transfers in every form of request,
// while a fault goes on: killed backends, restarts, vanishing clients, cuts and stalls at a random byte, cancel storms,
// reloads, pauses, takeovers, no descriptors, or a stuck log. Each runs with and without TLS and pipelining. A run fails
// unless every acknowledged write is stored once and whole and no refused one is, every reply is its client's own, no
// client meets an error that the fault does not explain, and the pool is intact afterwards. Stalls, reloads, pauses,
// takeovers and a stuck log explain none. The seed chooses the work and the faults, but not their timing:
//
//	go test ./integration -run Ledger -v -fault cuts -fault-rounds 20 -fault-seed 7
//
// Each client is a tenant under row-level security, chosen by SET or by a function, and every reply shows the rows that
// it could see. Some reads must see the latest write of any client.
//
// # The soak
//
// The soak runs the ledger with 96 clients of three applications, 8 worker threads, pipelining, late BEGIN, batched sends
// and strong reads on a standby, which is also restarted and paused. Half of the clients use TLS. Its first half has
// takeovers, and in every other phase there no client may be disconnected. TLS clients must keep their connection and
// tenant, and each old process must exit once its clients have left. The second half runs on one process.
//
// It fails if a feature was never used, or if the last fifth of that half holds more than its second and third did, by
// 10% of resident memory, three goroutines or three descriptors. Where io_uring is refused, run it with IO_URING=off.
//
// # Stale reads
//
// Writers raise counters, and readers compare them with what had been acknowledged, while replay is paused and delayed, one
// standby is killed and the other is promoted. strong must have no stale read, and eventual some:
//
//	go test ./integration -run NoStrongRead -v -history-reads 100000
//
// # Packet loss
//
// startAcrossLink puts the pooler and PostgreSQL in two network namespaces. The link's SetLoss drops packets at random, and
// ForgetConnections silences open connections as a firewall does. The test's own clients use Unix sockets, and lose nothing.
package integration
