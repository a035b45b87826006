package admin

import (
	"context"

	"pooler/internal/stats"
)

// Pooler is what the console shows and controls. Several consoles may call it at once.
//
// Rows are shown in the order given. The database "" means all of them. An error that wraps a
// *proto.Error reaches the operator as that error; any other is given a SQLSTATE.
type Pooler interface {
	Pools() []stats.Pool
	Clients() []stats.Socket
	Servers() []stats.Socket
	Pins() []stats.Pin
	Databases() []stats.Database
	Traffic() []stats.Traffic
	Settings() []stats.Setting

	// Pause returns when the database's backends are closed, or when ctx ends.
	Pause(ctx context.Context, database string) error
	Resume(database string) error
	Reconnect(database string) error
	Reload() error
	// Shutdown starts a shutdown and does not wait for it.
	Shutdown(mode ShutdownMode)
}

// ShutdownMode says what a shutdown waits for.
type ShutdownMode int

// The modes of SHUTDOWN.
const (
	ShutdownImmediate      ShutdownMode = iota // nothing
	ShutdownWaitForServers                     // until every backend is released
	ShutdownWaitForClients                     // until every client has left
)

// Access is what a user may do. Each level includes those before it.
type Access int

// The levels of access.
const (
	NoAccess    Access = iota
	StatsAccess        // stats_users: SHOW
	AdminAccess        // admin_users: everything
)
