package registry

import (
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"maps"
	"slices"

	"pooler/internal/config"
	"pooler/internal/observe/stats"
	"pooler/internal/pool"
	"pooler/internal/proto"
	"pooler/internal/server/backend"
	"pooler/internal/server/catalog"
	"pooler/internal/session/connstate"
)

// checksChanged is why backends are closed that may have state which the earlier settings overlooked.
const checksChanged = "the checks of session state have changed"

// backendDialer opens a pool's backends.
type backendDialer struct{ pool *Pool }

func (d backendDialer) Dial(ctx context.Context) (pool.Conn, error) {
	p := d.pool
	conn, at, err := p.dialBackend(ctx)
	if err != nil {
		return nil, err
	}
	multiplexed, err := p.IsMultiplexed(ctx, conn)
	if err == nil {
		p.shared.SetMultiplexed(multiplexed)
		err = d.checkLogin(ctx, conn)
	}
	if err == nil {
		err = d.noteIsolation(ctx, conn)
	}
	if err != nil {
		_ = conn.Net.Close() // It has failed already.
		return nil, err
	}
	return p.registry.newBackend(p, conn, at, nil), nil
}

// checkLogin notes the role's defaults as a new backend has them, so that a later change is seen as one.
func (d backendDialer) checkLogin(ctx context.Context, conn *backend.Conn) error {
	if !d.pool.Settings().TrackSessionState {
		return nil
	}
	check, failure, err := runLoginCheck(ctx, d.pool.login, conn)
	if err == nil {
		_, _ = check.Finish(failure) // The server has just admitted this login.
	}
	return err
}

// noteIsolation is for routing, since a standby cannot run a serializable transaction.
func (d backendDialer) noteIsolation(ctx context.Context, conn *backend.Conn) error {
	if d.pool.Settings().Database.Reads.Routing == config.RoutingOff {
		return nil
	}
	isolation, err := askIsolation(ctx, conn)
	d.pool.standbys.isolation.Store(&isolation)
	return err
}

// runLoginCheck returns the query's own failure apart from an error that ends the connection.
func runLoginCheck(ctx context.Context, login *catalog.Login, conn *backend.Conn) (_ *catalog.LoginCheck, failure *proto.Error, _ error) {
	check, sql := login.Begin()
	rows, err := conn.Query(ctx, sql)
	failure, isSQL := errors.AsType[*proto.Error](err)
	if err != nil && (!isSQL || failure.IsFatal()) {
		return nil, nil, err
	}
	for _, row := range rows {
		for _, column := range row {
			check.Row = append(check.Row, *cmp.Or(column, new(string)))
		}
	}
	return check, failure, nil
}

func (backendDialer) Temporary(err error) bool { return backend.Temporary(err) }

// LoginEpoch counts the changes that have been found in the pool's role or its defaults.
func (p *Pool) LoginEpoch() uint64 { return p.login.Epoch() }

// replaceBackends closes each of the pool's backends once it is free. New logins wait for what a new one reports.
func (p *Pool) replaceBackends(reason string) {
	p.Greetings.forgetAll()
	p.reconnect(reason)
}

// changesOf goes by the server's name for the database. Two that share a value only check their catalogs more often.
func (r *Registry) changesOf(entry *config.Database) *catalog.Changes {
	return &r.changes[crc32.ChecksumIEEE([]byte(entry.DBName))%uint32(len(r.changes))]
}

// wipeAfterCatalogChange replaces the backends that clients share. A client in session mode keeps its state to itself.
func (r *Registry) wipeAfterCatalogChange(name string) {
	for _, p := range r.Pools(name) {
		if p.Settings().Mode != config.SessionMode {
			p.reconnect(connstate.CatalogChanged)
		}
	}
}

// Stateful returns a row for each object whose use may change a connection's state.
func (r *Registry) Stateful() (rows []stats.Stateful) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(r.databases)) {
		for _, row := range r.databases[name].catalog.Rows() {
			row.Database = name
			rows = append(rows, row)
		}
	}
	return rows
}

// retireUnchecked closes the backends that clients have used under the earlier checks, while a reload was reaching them.
func (r *Registry) retireUnchecked() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, db := range r.databases {
		for _, p := range db.pools {
			if p.checksChanged {
				p.checksChanged = false
				p.reconnect(checksChanged)
			}
		}
	}
}
