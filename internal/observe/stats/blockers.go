package stats

import "time"

// Blocker is a client that keeps a PAUSE waiting, because it holds a server connection.
type Blocker struct {
	Client Socket
	Reason string
	Age    time.Duration // Age is how long the reason has applied.
}

// Blockers is all that a PAUSE still waits for.
type Blockers struct {
	Clients []Blocker // Clients has the oldest first.
	// InOldProcess is set if the process that this one is taking over from still has server connections.
	InOldProcess bool
}
