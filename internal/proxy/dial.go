package proxy

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"

	"pooler/internal/auth"
	"pooler/internal/proto"
	"pooler/internal/server/backend"
	"pooler/internal/server/budget"
	"pooler/internal/server/topology"
)

// purpose is what a connection's startup packet says beyond the account.
type purpose struct {
	settings    []proto.Setting
	replication string
	use         budget.Use
	counted     bool // the ledger has asked for it, and holds its place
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

// withinBudget lets replication pass, which max_connections does not count.
func (a *account) withinBudget(ctx context.Context, at topology.Endpoint, why purpose, dial budget.DialFunc) (*backend.Conn, error) {
	if why.counted || why.replication != "" {
		return dial(ctx)
	}
	return a.budget.Dial(ctx, at, why.use, dial)
}

// DialMonitor opens the connection that follows one server's budget.
func (a *account) DialMonitor(ctx context.Context, at topology.Endpoint) (*backend.Conn, error) {
	_, logIn := a.dialer(purpose{settings: []proto.Setting{{Name: applicationName, Value: "pooler budget"}}, counted: true})
	return logIn(ctx, at)
}

// DialWatcher opens the connection that follows one host's role.
func (a *account) DialWatcher(ctx context.Context, at topology.Endpoint) (*backend.Conn, error) {
	_, logIn := a.dialer(purpose{settings: []proto.Setting{{Name: applicationName, Value: "pooler watcher"}}})
	return logIn(ctx, at)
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
