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
package integration
