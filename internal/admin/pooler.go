package admin

import (
	"context"
	"math"
	"time"

	"pooler/internal/observe/stats"
)

// Pooler is what the console shows and controls. Several consoles may call it at once.
//
// Rows are shown in the order given. The database "" means all of them. A *proto.Error reaches
// the client with its own SQLSTATE and text; any other error is given PgBouncer's SQLSTATE.
type Pooler interface {
	Pools() []stats.Pool
	Clients() []stats.Socket
	Servers() []stats.Socket
	Activity() []stats.Activity
	Queries() []stats.Query
	Pins() []stats.Pin
	Stateful() []stats.Stateful
	Holders() []stats.Holder
	Advice() []stats.Advice
	Hosts() []stats.Host
	PrimaryReads() []stats.PrimaryReads
	Applications() []stats.Application
	// FreshBudgets may take a moment, to measure again.
	FreshBudgets() []stats.Budget
	Databases() []stats.Database
	Traffic() []stats.Traffic
	Settings() []stats.Setting
	Users() []stats.User
	Peers() []stats.Peer
	Lists() stats.Lists
	DNSHosts() []stats.DNSHost
	DNSZones() []stats.DNSZone
	State() stats.RunState
	// Listeners has the listening sockets, of which only FD and Local are shown.
	Listeners() []stats.Socket
	// ExactColumns is the setting pgbouncer_exact_columns.
	ExactColumns() bool

	// Pause returns when the database's backends are closed, or when ctx ends.
	Pause(ctx context.Context, database string) error
	// PauseWithin is Pause, but takes the pause back if it fails. When the time has run out, the error is a *PauseTimeout.
	PauseWithin(ctx context.Context, database string, timeout time.Duration) error
	// Blockers says what a pause of the database waits for.
	Blockers(database string) stats.Blockers
	Resume(database string) error
	Reconnect(database string) error
	// Disable and Enable are never given "".
	Disable(database string) error
	Enable(database string) error
	// Kill pauses the database and drops its clients and backends.
	Kill(ctx context.Context, database string) error
	// KillClient takes an id as SHOW CLIENTS shows it: the ShownID of a Socket.ID.
	KillClient(ctx context.Context, id uint64) error
	// KillUser drops a user's clients, and spares its consoles.
	KillUser(ctx context.Context, user string) error
	// CancelClient takes an id as KillClient does.
	CancelClient(id uint64) error
	// WaitClose returns when no backend of the database has CloseNeeded, or when ctx ends.
	WaitClose(ctx context.Context, database string) error
	// Suspend returns when all traffic has stopped. The lifetime ends with the console's connection.
	Suspend(ctx, lifetime context.Context) error
	// Set changes a setting, or refuses a name that is not one. The name is in lower case.
	Set(name, value string) (warning string, err error)
	Reload() error
	// Shutdown starts a shutdown and does not wait for it.
	Shutdown(mode ShutdownMode)
}

// ShownID is a connection's id on the console. The column is int4, and a driver refuses a value
// that outgrows it.
func ShownID(id uint64) uint64 { return id & math.MaxInt32 }

// ShutdownMode says what a shutdown waits for.
type ShutdownMode int

// The modes of SHUTDOWN.
const (
	ShutdownImmediate      ShutdownMode = iota // ShutdownImmediate waits for nothing.
	ShutdownWaitForServers                     // ShutdownWaitForServers waits until every backend is released.
	ShutdownWaitForClients                     // ShutdownWaitForClients waits until every client has left.
	ShutdownDrain                              // ShutdownDrain closes each client between transactions.
)

// Access is what a user may do. Each level includes those before it.
type Access int

// The levels of access.
const (
	NoAccess    Access = iota
	StatsAccess        // StatsAccess lets stats_users run SHOW.
	AdminAccess        // AdminAccess lets admin_users run everything.
)
