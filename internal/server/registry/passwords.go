package registry

import (
	"context"
	"errors"
	"time"

	"pooler/internal/auth"
	"pooler/internal/pool"
	"pooler/internal/proto"
	"pooler/internal/server/backend"
	"pooler/internal/server/budget"
	"pooler/internal/server/topology"
	"pooler/internal/server/upstream"
)

// CheckPassword refuses a new client whose password is in auth_file, but is one that the server is known to refuse. A pool
// keeps its backends after a change of password, and those are not for whoever knows the old one.
func (r *Registry) CheckPassword(ctx context.Context, databaseName, user string, credential auth.Credential) error {
	if !credential.MatchedFile() {
		return nil
	}
	p := r.poolOf(databaseName, user)
	if p == nil || !p.LogsInWith(credential) {
		return nil
	}
	p.learn(user, credential)
	// A refusal says nothing about a newer password, nor about a verifier whose key only this login has revealed.
	if refused := p.refused.Load(); refused == nil || !refused.Same(credential) || !refused.Usable() {
		return nil
	}
	if err := p.Backends.CheckPassword(ctx); err != nil {
		reply := proto.Fatalf(proto.InvalidPassword, `password authentication failed for user "%s"`, user)
		return &auth.Refusal{Reply: reply, Reason: "the server refuses the password in auth_file: " + err.Error()}
	}
	return nil
}

func (r *Registry) poolOf(databaseName, serverUser string) *Pool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if db := r.databases[databaseName]; db != nil {
		return db.pools[serverUser]
	}
	return nil
}

// learn keeps what a client's login has revealed, and tries that at once if the server has refused what was known before.
func (p *Pool) learn(user string, credential auth.Credential) {
	if p.Learn(user, credential) {
		p.Backends.RetryPassword()
	}
}

// dialBackend tries once more after a refused password, if another has become known.
func (p *Pool) dialBackend(ctx context.Context) (*backend.Conn, topology.Endpoint, error) {
	tried := p.Credential()
	conn, at, err := p.dialAndNoteRefusal(ctx)
	refused, isRefused := errors.AsType[pool.PasswordError](err)
	if !isRefused {
		return conn, at, err
	}
	// A server words the refusal of a role that is dropped or has expired like that of a wrong password.
	if refusal, _ := p.login.Current(); refusal != nil || p.lookUpPassword(ctx) == roleLockedOut {
		return nil, at, refused.Cause
	}
	if p.Credential().Equal(tried) {
		p.login.RequestRecheck(p.Backends.RetryPassword)
		return nil, at, err
	}
	return p.dialAndNoteRefusal(ctx)
}

func (p *Pool) dialAndNoteRefusal(ctx context.Context) (*backend.Conn, topology.Endpoint, error) {
	tried := p.Credential()
	conn, at, err := p.Dial(ctx, upstream.Purpose{Use: budget.Pooled})
	if errors.As(err, new(pool.PasswordError)) {
		p.refused.Store(&tried)
	}
	return conn, at, err
}

// roleState is what auth_query says of a pool's own user.
type roleState int

const (
	roleUnknown roleState = iota
	roleHasPassword
	roleLockedOut
)

// lookUpPassword asks auth_query for the password of a user who was found that way, and keeps it if it can open a server.
func (p *Pool) lookUpPassword(ctx context.Context) roleState {
	// The lookup may need the very place that this dial has under max_db_connections.
	const timeout = time.Second
	pooler := p.registry.pooler
	lookUp := p.registry.AuthQuery(pooler.Config(), p.Database)
	if lookUp == nil || !p.HasOnlyLearned() {
		return roleUnknown
	}
	ctx, stop := context.WithTimeout(ctx, timeout)
	defer stop()
	secret, _, err := lookUp(ctx, p.User)
	switch {
	case err != nil:
		return roleUnknown
	case secret == "":
		return roleLockedOut
	}
	if credential := pooler.Keyring.Complete(auth.Password(p.User, secret)); credential.Usable() {
		p.Learn(p.User, credential)
	}
	return roleHasPassword
}
