// Package stats holds the pooler's counters and the snapshot rows that its views show.
//
// Counting takes no lock, reads no clock and allocates nothing. A snapshot row is a plain value
// that refers to no live connection, so a slow reader of one holds up nobody.
package stats
