package topology

import (
	"context"
	"time"

	"pooler/internal/server/backend"
)

// Role is what a watcher has found its server to be.
type Role struct {
	Standby bool
	// System and Timeline are a primary's. They are zero if the server hides them.
	System   string
	Timeline uint64
}

// Follower has a use for the watchers' connections between their polls.
type Follower interface {
	// Follow is called for each connection, and again whenever its role changes.
	Follow(Endpoint, *backend.Conn, Role) Following
}

// Following is a Follower's use of one connection in one role.
type Following interface {
	// Use returns after the period, or with the error that has ended the connection. rejected is set if the server's role
	// is not the wanted one.
	Use(ctx context.Context, rejected bool, period time.Duration) error
	// Rest says that the next Use may be a long time away.
	Rest()
	Close()
}

// SetFollower must come before the first Watch.
func (c *Cluster) SetFollower(f Follower) { c.follower = f }

// noFollower is the Follower of a cluster that has no other.
type noFollower struct{}

func (noFollower) Follow(Endpoint, *backend.Conn, Role) Following { return noFollower{} }

func (noFollower) Use(ctx context.Context, _ bool, period time.Duration) error {
	sleep(ctx, period)
	return ctx.Err()
}

func (noFollower) Rest()  {}
func (noFollower) Close() {}
