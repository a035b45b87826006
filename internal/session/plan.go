package session

import (
	"time"

	"pooler/internal/observe/queries"
	"pooler/internal/proto"
)

// Plan is what the caller must do. Calls add to it, and its outputs refer to the bytes that they were given.
type Plan struct {
	ToServer, ToClient proto.Output

	// Fatal ends the client's connection, after ToClient.
	Fatal *proto.Error
	// Terminated means that the client has said goodbye, and is owed nothing.
	Terminated bool
	// Greeted means that the login has completed on a backend, which confirmed Session.Parameters.
	Greeted bool
	// Promoted means that the backend's server has reported that it is no longer a standby.
	Promoted bool
	// Subscribe asks that the shared connection listen to Session.Channels. The session waits for Subscribed.
	Subscribe bool
	// NeedsDatabases names the server's databases to which a request that is being sent allows no other connection.
	NeedsDatabases []string
	// Unread has bytes of the client's that were consumed, and must be offered again before any others.
	Unread []byte
	// Fallback, unless 0, means that the waiting request has been taken back from a standby, and needs the primary.
	Fallback Fallback
	// Signal, unless nil, is why FromServer has stopped.
	Signal *SignalRequest
	// RetryAfter, unless 0, asks for a call of Retry after so long.
	RetryAfter time.Duration

	// ConnectQueryError and ProbeError are for the log.
	ConnectQueryError, ProbeError *proto.Error
	// Duplicate is the name of a statement that the client has prepared twice, for the log.
	Duplicate string

	Counts Counts
	// Runs has the statements that have ended.
	Runs []queries.Run
}

// Counts is the work that a Plan completes.
type Counts struct {
	Queries, Transactions             int64
	ClientParses, ServerParses, Binds int64
	Misses                            int64
}

// Reset empties the Plan, and keeps its buffers.
func (p *Plan) Reset() {
	p.ToServer.Reset()
	p.ToClient.Reset()
	*p = Plan{ToServer: p.ToServer, ToClient: p.ToClient, Runs: p.Runs[:0]}
}

// Ends reports whether the client's connection is over.
func (p *Plan) Ends() bool { return p.Fatal != nil || p.Terminated }
