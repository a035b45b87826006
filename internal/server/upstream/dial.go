package upstream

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
	"pooler/internal/process/logging"
	"pooler/internal/proto"
	"pooler/internal/server/backend"
	"pooler/internal/server/budget"
	"pooler/internal/server/topology"
)

// LoginFailed is PgBouncer's reason for a replication connection that the server has refused.
const LoginFailed = "login failed"

// Purpose is what sets one connection apart from the dialer's others.
type Purpose struct {
	// Settings and Replication go into the startup packet.
	Settings    []proto.Setting
	Replication string
	Use         budget.Use
	// counted is set if the budget itself has asked for the connection, and holds its place.
	counted bool
	// noCleartext is set if the server may be one that the password is not meant for.
	noCleartext bool
}

// Named returns the settings of a connection of our own, by which operators recognise it.
func Named(name string, more ...proto.Setting) []proto.Setting {
	return append(more, proto.Setting{Name: proto.ApplicationName, Value: name})
}

// Dial connects to a suitable host.
func (d *Dialer) Dial(ctx context.Context, why Purpose) (*backend.Conn, topology.Endpoint, error) {
	since := time.Now()
	if d.standby != nil {
		conn, err := d.dialUnlessSilent(ctx, d.standby.at, why)
		d.logDial(err, why, since)
		return conn, d.standby.at, markRefusedPassword(err)
	}
	cluster := d.hosts()
	cluster.Watch(d, false)
	conn, at, err := cluster.Dial(ctx, func(ctx context.Context, at topology.Endpoint) (*backend.Conn, error) {
		return d.dialUnlessSilent(ctx, at, why)
	})
	d.logDial(err, why, since)
	return conn, at, markUnreachable(markRefusedPassword(err))
}

// DialMonitor opens the connection that follows one server's budget.
func (d *Dialer) DialMonitor(ctx context.Context, at topology.Endpoint) (*backend.Conn, error) {
	return d.dialAt(ctx, at, Purpose{Settings: Named("pooler budget"), counted: true})
}

// DialWatcher opens the connection that follows one host's role.
func (d *Dialer) DialWatcher(ctx context.Context, at topology.Endpoint) (*backend.Conn, error) {
	return d.dialAt(ctx, at, Purpose{Settings: Named("pooler watcher"), Use: budget.Watcher})
}

// DialRoleCheck opens a connection that asks for one host's role once.
func (d *Dialer) DialRoleCheck(ctx context.Context, at topology.Endpoint) (*backend.Conn, error) {
	return d.dialAt(ctx, at, Purpose{Settings: Named("pooler role check"), Use: budget.RoleCheck})
}

// DialAddress connects to the server that has the backends with this address, as the log writes it.
func (d *Dialer) DialAddress(ctx context.Context, address string, why Purpose) (*backend.Conn, error) {
	var found []topology.Endpoint
	for _, host := range d.hosts().Hosts() {
		// The address of a Unix socket has no port.
		if name := host.Endpoint.String(); name == address || strings.HasPrefix(name, address+":") {
			found = append(found, host.Endpoint)
		}
	}
	if len(found) == 0 || len(found) > 1 && !found[0].Addr.IsValid() {
		return nil, proto.Errorf(proto.FeatureNotSupported, "the address %s is not that of one of the database's hosts", address)
	}
	conn, err := d.dialAt(ctx, found[0], why)
	return conn, markUnreachable(err)
}

// WatcherMustLeave reports whether a pool needs the place of such a connection.
func (d *Dialer) WatcherMustLeave(conn *backend.Conn) bool { return d.budget.WatcherMustLeave(conn) }

func (d *Dialer) dialAt(ctx context.Context, at topology.Endpoint, why Purpose) (conn *backend.Conn, err error) {
	d.mu.Lock()
	target, source := d.target, d.source
	d.mu.Unlock()
	target.Credential, target.NoCleartext = d.Credential(), why.noCleartext
	target.Settings, target.Replication = slices.Concat(target.Settings, why.Settings), why.Replication
	target.Host, target.Port, target.Addr = at.Host, at.Port, at.Addr
	dial := func(ctx context.Context) (*backend.Conn, error) { return dialWithSource(ctx, target, source) }
	// max_connections does not count replication.
	if why.counted || why.Replication != "" {
		conn, err = dial(ctx)
	} else {
		conn, err = d.budget.Dial(ctx, at, why.Use, dial)
	}
	if err != nil {
		return nil, failedAt{err, net.JoinHostPort(at.Host, strconv.Itoa(at.Port))}
	}
	d.servers.fallbacks.warn(d.pooler.Log, conn, at)
	return conn, nil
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

// logDial logs a failure unless it is the same as the last. A replication login is not retried, so each of those is logged.
func (d *Dialer) logDial(err error, why Purpose, since time.Time) {
	if errors.Is(err, topology.ErrNoRoom) {
		return
	}
	failure := ""
	refusal, refused := errors.AsType[*proto.Error](err)
	if refused {
		failure = refusal.Severity + " " + err.Error()
	} else if err != nil {
		failure = err.Error()
	}
	d.mu.Lock()
	repeated := failure == d.lastFailure && why.Replication == ""
	d.lastFailure = failure
	d.mu.Unlock()
	if err == nil || errors.Is(err, context.Canceled) {
		return
	}
	d.pooler.Failures.CountServerLogin()
	if repeated {
		return
	}
	fields := d.Fields()
	if at, ok := errors.AsType[failedAt](err); ok {
		fields = append(fields, zap.Uint64("id", d.pooler.NextID()), zap.String("server", at.server))
	}
	d.pooler.Log.Warn("server login failed", append(fields, zap.String("reason", failure))...)
	if refused && d.pooler.Config().LogDisconnections {
		reason := refusal.Message
		if why.Replication != "" {
			reason = LoginFailed
		}
		d.pooler.Log.Info("server disconnected", logging.Disconnect(fields, reason, since)...)
	}
}

// failedAt is a dial's error, with the server that it came from.
type failedAt struct {
	error
	server string
}

func (f failedAt) Unwrap() error { return f.error }
