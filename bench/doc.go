//go:build linux

// Bench runs pgbench against PostgreSQL directly, through PgBouncer and through the pooler, and prints
// Markdown tables. It needs Linux.
//
// Every run gets a fresh pooler process. The targets take turns within a round, in an order that rotates
// between rounds. A figure is the median over the rounds, and a ratio is the median of the ratios within
// each round, so that a machine whose speed drifts favours no target.
package main
