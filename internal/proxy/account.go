package proxy

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"go.uber.org/zap"

	"pooler/internal/auth"
	"pooler/internal/backend"
	"pooler/internal/budget"
	"pooler/internal/config"
	"pooler/internal/listen"
	"pooler/internal/proto"
	"pooler/internal/topology"
)

// account logs in to one database as one user.
type account struct {
	proxy        *Proxy
	databaseName string
	user         string
	budget       *budget.Account

	mu           sync.Mutex
	cluster      *topology.Cluster
	target       backend.Target
	connectQuery string
	source       *auth.Source    // nil without password_file or password_command
	proven       auth.Credential // by the latest client that logged in as user
	lastFault    string          // of a dial, so that retries do not fill the log
}

// purpose is what a connection's startup packet says beyond the account.
type purpose struct {
	settings    []proto.Setting
	replication string
	use         budget.Use
	counted     bool // the ledger has asked for it, and holds its place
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
	if a.target, a.source = target, nil; secret.IsSet() {
		a.source = auth.NewSource(a.user, secret)
	}
	return old.User != "" && (old.Database != target.Database || !old.TLS.Equal(target.TLS) ||
		!slices.Equal(old.Settings, target.Settings) || oldQuery != a.connectQuery)
}

// unwanted says why a connection to an endpoint should be retired, or nothing.
func (a *account) unwanted(at topology.Endpoint) string {
	a.mu.Lock()
	cluster := a.cluster
	a.mu.Unlock()
	cluster.Watch(a, true)
	return cluster.Unwanted(at)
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

func (a *account) dial(ctx context.Context, why purpose) (*backend.Conn, topology.Endpoint, error) {
	cluster, logIn := a.dialer(why)
	cluster.Watch(a, false)
	since := time.Now()
	conn, at, err := cluster.Dial(ctx, logIn)
	a.noteDial(err, why, since)
	return conn, at, err
}

// dialer returns the hosts, and the way in which every kind of connection logs in at one of them.
func (a *account) dialer(why purpose) (*topology.Cluster, topology.DialFunc) {
	a.mu.Lock()
	cluster, target, source := a.cluster, a.target, a.source
	a.mu.Unlock()
	target.Credential = a.credential()
	target.Settings, target.Replication = slices.Concat(target.Settings, why.settings), why.replication
	return cluster, func(ctx context.Context, at topology.Endpoint) (*backend.Conn, error) {
		target := target
		target.Host, target.Port, target.Addr = at.Host, at.Port, at.Addr
		conn, err := a.withinBudget(ctx, at, why, func(ctx context.Context) (*backend.Conn, error) {
			return dialWithSource(ctx, target, source)
		})
		if err != nil {
			return nil, refusedAt{err, net.JoinHostPort(at.Host, strconv.Itoa(at.Port))}
		}
		return conn, nil
	}
}

// dialWithSource tries once more after a refusal, if there is a source and its secret has been rotated.
func dialWithSource(ctx context.Context, target backend.Target, source *auth.Source) (conn *backend.Conn, err error) {
	if source == nil {
		return backend.Dial(ctx, target)
	}
	for range 2 {
		credential, readErr := source.Credential(ctx)
		if readErr != nil && ctx.Err() == nil {
			return nil, &auth.Refusal{
				Reply: proto.Fatalf(proto.InvalidPassword, "the pooler could not get the server's password; see its log"), Reason: readErr.Error(),
			}
		} else if readErr != nil {
			return nil, readErr
		}
		if err != nil && credential.Same(target.Credential) {
			break
		}
		target.Credential = credential
		conn, err = backend.Dial(ctx, target)
		if refusal, ok := errors.AsType[*proto.Error](err); !ok || !strings.HasPrefix(refusal.Code, "28") {
			break
		}
		source.Rejected(credential)
	}
	return conn, err
}

// noteDial logs a failure unless it is the same as the last. A replication login is not retried, so each of those is logged.
func (a *account) noteDial(err error, why purpose, since time.Time) {
	if errors.Is(err, topology.ErrNoRoom) {
		return
	}
	fault := ""
	refusal, refused := errors.AsType[*proto.Error](err)
	if refused {
		fault = refusal.Severity + " " + err.Error()
	} else if err != nil {
		fault = err.Error()
	}
	if err != nil && !errors.Is(err, context.Canceled) {
		a.proxy.failures.serverLogins.Add(1)
	}
	a.mu.Lock()
	news := fault != a.lastFault || why.replication != ""
	a.lastFault = fault
	a.mu.Unlock()
	if !news || err == nil || errors.Is(err, context.Canceled) {
		return
	}
	fields := a.fields()
	if at, ok := errors.AsType[refusedAt](err); ok {
		fields = append(fields, zap.Uint64("id", a.proxy.lastID.Add(1)), zap.String("server", at.server))
	}
	a.proxy.log.Warn("server login failed", append(fields, zap.String("reason", fault))...)
	if refused && a.proxy.config().LogDisconnections {
		reason := refusal.Message
		if why.replication != "" {
			reason = reasonLoginFailed
		}
		a.proxy.log.Info("server disconnected", append(fields, ending(reason, since)...)...)
	}
}

// refusedAt is a dial's error, with the server that it came from.
type refusedAt struct {
	error
	server string
}

func (r refusedAt) Unwrap() error { return r.error }

func (a *account) fields() []zap.Field {
	return []zap.Field{zap.String("database", a.databaseName), zap.String("user", a.user)}
}
