// Package advice diagnoses pools: what is wrong with one now, who uses its backends, how many it needs, and whether a
// deployment fits its server.
//
// It reads no clock and takes no lock, and what it remembers is bounded whatever the clients do.
//
// Faults come before sizes. Seconds spent paused, down, refused, blocked, stalled or in long idle transactions are left
// out of the load. A server counts as overloaded if twice its cores x 2 + 1 backends are at work, or if that number are
// and clients queue or queries have slowed. They have slowed if, in the last 24 hours, the pool reached about the same
// rate with half as many at work. Queries are timed from outside, so a slow network or heavier queries look the same.
package advice
