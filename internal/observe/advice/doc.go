// Package advice diagnoses pools: what is wrong with one now, who uses its backends, how many it needs, and whether a
// deployment fits its server.
//
// It reads no clock and takes no lock, and what it remembers is bounded whatever the clients do.
package advice
