// Package inspect makes the rows that the console, the metrics and the status page show. It reads snapshots of the
// other packages, so a view is never exact across them. Advice and Activity may wait a second for a server's answer.
package inspect

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"pooler/internal/client/cancelkey"
	"pooler/internal/client/login"
	"pooler/internal/client/relay"
	"pooler/internal/client/unpooled"
	"pooler/internal/netio"
	"pooler/internal/observe/stats"
	"pooler/internal/process/instance"
	"pooler/internal/process/takeover"
	"pooler/internal/server/diagnostics"
	"pooler/internal/server/registry"
	"pooler/internal/server/upstream"
)

// Parts is what the views read.
type Parts struct {
	Pooler   *instance.Instance
	Upstream *upstream.Servers
	Registry *registry.Registry
	Relay    *relay.Relay
	Unpooled *unpooled.Conns
	Acceptor *login.Acceptor
	Admitted *login.Admitted
	Peers    *cancelkey.Peers
	Checker  *diagnostics.Checker
	Reloads  *stats.Reloads
	Older    *takeover.Older
}

// Views has a method for each kind of row. Any goroutine may use it.
type Views struct {
	of Parts
	// sampledAt is the pool.Instant of the latest Sample.
	sampledAt atomic.Int64
}

// New returns the views of a pooler.
func New(parts Parts) *Views { return &Views{of: parts} }

// Clients returns a row for each client, console and replication connection.
func (v *Views) Clients() []stats.Socket {
	rows, _ := v.of.Unpooled.Rows()
	rows = append(rows, olderRows(v, func(s *stats.Staying) *stats.Socket { return &s.Client })...)
	return sortByID(append(rows, v.of.Relay.Clients()...))
}

// Servers returns a row for each backend, replication connection and connection that listeners share.
func (v *Views) Servers() []stats.Socket {
	_, rows := v.of.Unpooled.Rows()
	rows = append(rows, olderRows(v, func(s *stats.Staying) *stats.Socket { return s.Backend })...)
	for _, db := range v.of.Registry.Databases() {
		if db.Listener != nil {
			row := upstream.Row(db.Listener, db.ListenerID, db.Name, db.ListenerSince)
			row.ApplicationName = registry.ListenerName
			rows = append(rows, row)
		}
	}
	for _, backends := range v.of.Relay.Backends() {
		rows = append(rows, backends...)
	}
	return sortByID(rows)
}

func sortByID(rows []stats.Socket) []stats.Socket {
	slices.SortFunc(rows, func(a, b stats.Socket) int { return cmp.Compare(a.ID, b.ID) })
	return rows
}

// Listeners returns a row for each listening socket.
func (v *Views) Listeners() (rows []stats.Socket) {
	for _, listener := range v.of.Acceptor.Listeners() {
		if fd := netio.Descriptor(listener); fd >= 0 {
			rows = append(rows, stats.Socket{FD: fd, Local: listener.Addr()})
		}
	}
	return rows
}

// Lists counts what the other views list.
func (v *Views) Lists() stats.Lists {
	peers, logins := len(v.Peers()), v.of.Acceptor.Pending()
	return stats.Lists{
		Databases: len(v.Databases()), Users: len(v.Users()), Peers: peers, Pools: len(v.of.Registry.Pools("")) + 1, PeerPools: peers,
		Clients: v.of.Relay.Len() + v.of.Unpooled.Len() + len(v.of.Older.Rows()) + logins, LoginClients: logins, Servers: len(v.Servers()),
		DNSNames: len(v.DNSHosts()), DNSZones: len(v.DNSZones()),
	}
}

// Overview returns what is counted for the pooler as a whole.
func (v *Views) Overview() stats.Overview {
	overview, cfg := v.of.Pooler.Failures.Overview(), v.of.Pooler.Config()
	overview.Clients, overview.MaxClients = int(v.of.Admitted.Load())+len(v.of.Older.Rows()), cfg.MaxClientConn
	overview.MaxLabeled = cfg.MetricsMaxPools
	overview.State = v.State()
	overview.LoadedAt, overview.ReloadFailed = v.of.Reloads.Latest()
	overview.Certificates = cfg.CertificateExpiries()
	return overview
}

// Settings returns the global settings.
func (v *Views) Settings() (rows []stats.Setting) {
	for _, row := range v.of.Pooler.Config().Rows() {
		rows = append(rows, stats.Setting{Name: row.Key, Value: row.Value, Default: row.Default, Optional: row.Optional, Changeable: row.Changeable})
	}
	return rows
}

// ExactColumns reports whether the console leaves out the columns that PgBouncer's release lacks.
func (v *Views) ExactColumns() bool { return v.of.Pooler.Config().PgBouncerExactColumns }

// Budgets returns a row for each server that has a budget, as last measured.
func (v *Views) Budgets() []stats.Budget { return v.of.Upstream.Budget.Snapshot() }

// FreshBudgets is Budgets after measuring each server whose figures are old.
func (v *Views) FreshBudgets() []stats.Budget {
	ctx, stop := context.WithTimeout(v.of.Pooler.Context, 2*time.Second)
	defer stop()
	v.of.Upstream.Budget.Refresh(ctx)
	return v.Budgets()
}

// Hosts returns a row for each address of each database.
func (v *Views) Hosts() []stats.Host { return v.of.Upstream.HostRows() }

// PrimaryReads says why reads have stayed on the primaries.
func (v *Views) PrimaryReads() []stats.PrimaryReads { return v.of.Upstream.PrimaryReads() }

// Stateful returns a row for each object whose use may change a connection's state.
func (v *Views) Stateful() []stats.Stateful { return v.of.Registry.Stateful() }

// Pins returns a row for each pinned backend.
func (v *Views) Pins() []stats.Pin {
	return append(olderRows(v, func(s *stats.Staying) *stats.Pin { return s.Pin }), v.of.Relay.Pins()...)
}

// Holders returns a row for each kind of client that holds backends, or has lately.
func (v *Views) Holders() []stats.Holder { return v.of.Relay.Holders() }

// Queries returns a row for each statement, the heaviest of late first.
func (v *Views) Queries() []stats.Query { return v.of.Pooler.Queries.Rows() }

// Traffic returns each database's totals and averages.
func (v *Views) Traffic() []stats.Traffic { return v.of.Registry.Traffic() }

// Usage returns all that is counted for each database.
func (v *Views) Usage() []stats.Usage { return v.of.Registry.Usage() }

// State says whether the whole pooler is paused or suspended.
func (v *Views) State() stats.RunState { return v.of.Registry.State() }

// Peers returns a row for each peer.
func (v *Views) Peers() []stats.Peer { return v.of.Peers.Rows() }

// DNSHosts lists the cached names.
func (v *Views) DNSHosts() []stats.DNSHost { return v.of.Upstream.Resolver.Hosts() }

// DNSZones lists the zones that are watched.
func (v *Views) DNSZones() []stats.DNSZone { return v.of.Upstream.Resolver.Zones() }
