package proxy

import (
	"slices"
	"sync"
	"syscall"

	"go.uber.org/zap"

	"pooler/internal/auth"
	"pooler/internal/config"
	"pooler/internal/process/listen"
	"pooler/internal/proto"
	"pooler/internal/server/backend"
	"pooler/internal/server/budget"
	"pooler/internal/server/topology"
)

// account logs in to one database as one user.
type account struct {
	proxy        *Proxy
	databaseName string
	user         string
	budget       *budget.Consumer

	mu           sync.Mutex // guards all below
	cluster      *topology.Cluster
	target       backend.Target
	connectQuery string
	source       *auth.Source    // nil without password_file or password_command
	proven       auth.Credential // by the latest client that logged in as user
	lastFault    string          // of a dial, so that retries do not fill the log
}

// configure reports whether the connections made so far were set up otherwise. The caller holds Proxy.mu.
func (a *account) configure(cfg *generation, entry *config.Database) (moved bool) {
	target := backend.Target{
		Database: entry.DBName, User: a.user, Credential: cfg.auth.Stored(a.user),
		KeepAlive: cfg.KeepAlive(), TLS: cfg.serverTLS, Pace: a.proxy.pacer.Wait,
		Tune: func(raw syscall.RawConn) error { return listen.TuneRaw(raw, &cfg.Settings) },
	}
	for _, setting := range []proto.Setting{
		{Name: "client_encoding", Value: entry.ClientEncoding}, {Name: "DateStyle", Value: entry.DateStyle},
		{Name: "TimeZone", Value: entry.TimeZone}, {Name: applicationName, Value: entry.ApplicationName},
	} {
		if setting.Value != "" {
			target.Settings = append(target.Settings, setting)
		}
	}
	var secret config.SecretSource
	switch forced := entry.User == a.user; {
	case forced && entry.Password != "":
		target.Credential = auth.Password(a.user, entry.Password)
	case forced && entry.Secret.IsSet():
		secret = entry.Secret
	case cfg.Users[a.user] != nil:
		secret = cfg.Users[a.user].Secret
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	old, oldQuery := a.target, a.connectQuery
	a.cluster, a.connectQuery = a.proxy.clusterOf(entry), entry.ConnectQuery
	a.target, a.source = target, nil
	if secret.IsSet() {
		a.source = auth.NewSource(a.user, secret)
	}
	return old.User != "" && (old.Database != target.Database || !old.TLS.Equal(target.TLS) ||
		!slices.Equal(old.Settings, target.Settings) || oldQuery != a.connectQuery)
}

func (a *account) hosts() *topology.Cluster {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.cluster
}

// unwanted says why a connection to an endpoint should be retired, or nothing.
func (a *account) unwanted(at topology.Endpoint) string {
	cluster := a.hosts()
	cluster.Watch(a, true)
	return cluster.CloseReason(at)
}

// setup returns connect_query.
func (a *account) setup() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.connectQuery
}

// learn keeps what a client's login has revealed: a stored SCRAM verifier alone opens no server.
func (a *account) learn(user string, credential auth.Credential) {
	if user == a.user {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.proven = credential.Or(a.proven)
	}
}

func (a *account) credential() auth.Credential {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.proxy.keyring.Complete(a.target.Credential.Or(a.proven))
}

func (a *account) fields() []zap.Field {
	return []zap.Field{zap.String("database", a.databaseName), zap.String("user", a.user)}
}

// HasEndpoint reports whether the account would still connect to an endpoint.
func (a *account) HasEndpoint(at topology.Endpoint) bool {
	return a.hosts().HasEndpoint(at)
}
