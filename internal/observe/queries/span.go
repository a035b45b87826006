package queries

import "time"

// Span is a finished call that carries an application's trace.
type Span struct {
	Run
	Call
	End time.Time

	Database, User string
	// Server is the backend's address. It is empty if the call never left the queue.
	Server string
}

// Tracer exports spans. Trace must not wait.
type Tracer interface{ Trace(Span) }
