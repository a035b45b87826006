package upstream

import (
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"go.uber.org/zap"

	"pooler/internal/auth"
	"pooler/internal/config"
	"pooler/internal/pool"
	"pooler/internal/pool/queue"
	"pooler/internal/process/instance"
	"pooler/internal/process/listen"
	"pooler/internal/proto"
	"pooler/internal/server/backend"
	"pooler/internal/server/budget"
	"pooler/internal/server/topology"
)

// Reconfigured is why connections are closed that a Dialer would no longer make the same way.
const Reconfigured = "database configuration changed"

// Dialer logs in to one database as one user.
type Dialer struct {
	// Database is the name that clients ask for, and User the server's user. They never change.
	Database, User string

	servers *Servers
	pooler  *instance.Instance
	budget  *budget.Consumer
	closed  atomic.Bool

	multiplexing multiplexing
	// standby is nil unless the dialer is for one standby alone.
	standby *standby

	mu           sync.Mutex
	cluster      *topology.Cluster
	target       backend.Target
	connectQuery string
	// source is nil without password_file or password_command.
	source *auth.Source
	// learned is what the latest client that logged in as User has revealed.
	learned auth.Credential
	// lastFailure keeps retries from filling the log.
	lastFailure string
}

// NewDialer returns a Dialer that needs Configure. limited is the pool that its share of the budget applies to, or nil.
func (s *Servers) NewDialer(database, user string, limited budget.Pool) *Dialer {
	d := &Dialer{Database: database, User: user, servers: s, pooler: s.pooler}
	d.multiplexing.turn = make(chan struct{}, 1)
	d.budget = s.Budget.Open(user, d, limited)
	return d
}

// Configure returns the limits that all kinds of pool have, for one that may use size connections of the budget. It also
// reports whether the connections made so far were set up otherwise.
func (d *Dialer) Configure(cfg *instance.Config, entry *config.Database, size int) (limits pool.Limits, changed bool) {
	changed = d.setTarget(cfg, entry)
	resolved := cfg.Pool(entry, d.User)
	database, user := d.Database, d.User
	if d.standby != nil {
		// Each server has limits of its own.
		at := d.standby.at.String()
		database, user, entry = database+"\x00"+at, user+"\x00"+at, new(*entry)
		entry.Hosts = []config.Host{{Name: "standby " + at}}
	}
	return pool.Limits{
		Queue:       queue.Policy{Default: queue.Rule{WaitTimeout: resolved.QueryWaitTimeout}},
		DownTimeout: cfg.ServerDownTimeout,
		Lifetime:    resolved.ServerLifetime,
		Database:    pool.Quota{Name: database, Max: resolved.MaxDBConnections},
		User:        pool.Quota{Name: user, Max: cfg.Pool(new(config.Database), d.User).MaxUserConnections},
		Budget:      d.budget.Configure(entry, size),
	}, changed
}

func (d *Dialer) setTarget(cfg *instance.Config, entry *config.Database) (changed bool) {
	target := backend.Target{
		Database: entry.DBName, User: d.User, Credential: cfg.Auth.Stored(d.User),
		KeepAlive: cfg.KeepAlive(), TLS: cfg.TLSDialer(entry), Pace: d.pooler.Pacer.Wait,
		Tune: func(raw syscall.RawConn) error { return listen.TuneRaw(raw, &cfg.Settings) },
	}
	target.Settings = slices.DeleteFunc([]proto.Setting{
		{Name: "client_encoding", Value: entry.ClientEncoding}, {Name: "DateStyle", Value: entry.DateStyle},
		{Name: "TimeZone", Value: entry.TimeZone}, {Name: proto.ApplicationName, Value: entry.ApplicationName},
		{Name: "options", Value: entry.Options},
	}, func(setting proto.Setting) bool { return setting.Value == "" })
	var source *auth.Source
	switch forced, user := entry.User == d.User, cfg.Users[d.User]; {
	case forced && entry.Password != "":
		target.Credential = auth.Password(d.User, entry.Password)
	case forced && entry.Secret.IsSet():
		source = auth.NewSource(d.User, entry.Secret)
	case user != nil && user.Secret.IsSet():
		source = auth.NewSource(d.User, user.Secret)
	}
	cluster := d.servers.Hosts(entry).Cluster
	d.mu.Lock()
	defer d.mu.Unlock()
	old := d.target
	changed = old.User != "" && (old.Database != target.Database || !old.TLS.Equal(target.TLS) ||
		!slices.Equal(old.Settings, target.Settings) || d.connectQuery != entry.ConnectQuery)
	d.cluster, d.target, d.source, d.connectQuery = cluster, target, source, entry.ConnectQuery
	return changed
}

// Close gives up the dialer's share of the budget.
func (d *Dialer) Close() {
	d.closed.Store(true)
	d.budget.Close()
}

// AllowsOnlyOne reports whether the servers' own limits leave the user a single connection to the database.
func (d *Dialer) AllowsOnlyOne() bool { return d.budget.AllowsOnlyOne() }

func (d *Dialer) hosts() *topology.Cluster {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.cluster
}

// HasEndpoint reports whether the dialer would still connect to an endpoint.
func (d *Dialer) HasEndpoint(at topology.Endpoint) bool { return d.hosts().HasEndpoint(at) }

// CloseReason says why a connection to an endpoint should be closed, or is empty. Asking keeps the hosts watched.
func (d *Dialer) CloseReason(at topology.Endpoint) string {
	if d.standby != nil {
		return d.standby.closeReason()
	}
	cluster := d.hosts()
	// A pool that has been dropped may still have backends, but the watchers must not go on using its login.
	if !d.closed.Load() {
		cluster.Watch(d, true)
	}
	return cluster.CloseReason(at)
}

// ConnectQuery returns the database's connect_query.
func (d *Dialer) ConnectQuery() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.connectQuery
}

// Learn keeps what a client's login has revealed, because a stored SCRAM verifier alone opens no server.
// It reports whether that is news.
func (d *Dialer) Learn(user string, credential auth.Credential) bool {
	if user != d.User {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	earlier := d.learned
	d.learned = credential.Or(earlier)
	return !d.learned.Equal(earlier)
}

// Credential returns the best that is known of the user's password.
func (d *Dialer) Credential() auth.Credential {
	if d.standby != nil {
		return d.standby.primary.Credential()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.pooler.Keyring.Complete(d.target.Credential.Or(d.learned))
}

// Fields names the dialer in the log.
func (d *Dialer) Fields() []zap.Field {
	return []zap.Field{zap.String("database", d.Database), zap.String("user", d.User)}
}
