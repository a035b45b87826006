package stats

// Staying is a client that a process still serves after it has been taken over, with all that the views show of it. It and
// its rows are part of the takeover format, so none of their fields is renamed or given another type.
type Staying struct {
	Client Socket
	// PoolUser is the user of its pool. It is empty for a replication connection.
	PoolUser string
	// Each of these is nil if the client has no such row.
	Backend  *Socket
	Pin      *Pin
	Activity *Activity
}
