package proxy

import (
	"context"
	"errors"
	"strings"
	"sync"

	"go.uber.org/zap"

	"pooler/internal/auth"
	"pooler/internal/backend"
	"pooler/internal/config"
	"pooler/internal/proto"
)

// account logs in to one database as one user.
type account struct {
	proxy        *Proxy
	databaseName string
	user         string

	mu        sync.Mutex
	target    backend.Target
	source    *auth.Source    // nil without password_file or password_command
	proven    auth.Credential // by the latest client that logged in as user
	lastFault string          // of a dial, so that retries do not fill the log
}

// configure reports whether the connections made so far lead elsewhere, or are secured otherwise.
func (a *account) configure(cfg *generation, entry *config.Database) (moved bool) {
	target := backend.Target{
		Host: entry.Host, Port: entry.Port, Database: entry.DBName, User: a.user, Credential: cfg.auth.Stored(a.user),
		KeepAlive: cfg.KeepAlive(), TLS: cfg.serverTLS, Pace: a.proxy.pacer.Wait,
	}
	if target.Host == "" {
		target.Host = cfg.UnixSocketDir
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
	old := a.target
	if a.target, a.source = target, nil; secret.IsSet() {
		a.source = auth.NewSource(a.user, secret)
	}
	return old.User != "" &&
		(old.Host != target.Host || old.Port != target.Port || old.Database != target.Database || !old.TLS.Equal(target.TLS))
}

// learn keeps what a client's login has revealed: a stored SCRAM verifier alone opens no server.
func (a *account) learn(user string, credential auth.Credential) {
	if user == a.user {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.proven = credential.Or(a.proven)
	}
}

// dial logs in with these startup parameters.
func (a *account) dial(ctx context.Context, settings ...proto.Setting) (conn *backend.Conn, err error) {
	a.mu.Lock()
	target, source := a.target, a.source
	target.Credential, target.Settings = a.proxy.keyring.Complete(target.Credential.Or(a.proven)), settings
	a.mu.Unlock()
	if source == nil {
		conn, err = backend.Dial(ctx, target)
	} else {
		conn, err = dialWithSource(ctx, target, source)
	}
	a.noteDial(err)
	return conn, err
}

// dialWithSource tries once more after a refusal, if the secret has been rotated.
func dialWithSource(ctx context.Context, target backend.Target, source *auth.Source) (conn *backend.Conn, err error) {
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

func (a *account) noteDial(err error) {
	fault := ""
	if err != nil {
		fault = err.Error()
	}
	a.mu.Lock()
	news := fault != a.lastFault
	a.lastFault = fault
	a.mu.Unlock()
	if news && err != nil {
		a.proxy.log.Warn("server login failed", append(a.fields(), zap.String("reason", fault))...)
	}
}

func (a *account) fields() []zap.Field {
	return []zap.Field{zap.String("database", a.databaseName), zap.String("user", a.user)}
}
