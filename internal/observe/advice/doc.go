// Package advice is the arithmetic of sizing: who uses a pool's backends, how many the pool needs, and whether a
// deployment fits its server.
//
// It reads no clock and takes no lock, and what it remembers is bounded whatever the clients do.
package advice
