// Package probe asks a server, on a brief connection of its own, whether it can be reached and what its backends wait for.
//
// Guarantees:
//   - It asks only when a view calls it, never on the path of a query, and each server at most once in two seconds.
//   - Its connection takes only a place that is free in the budget, in max_db_connections and in max_user_connections.
//   - A caller waits for a second at most, and a question ends after three.
//   - Its SQL needs only default privileges, qualifies every name, and reads no query's text.
package probe

import (
	"context"
	"errors"

	"pooler/internal/process/instance"
	"pooler/internal/server/budget"
	"pooler/internal/server/registry"
	"pooler/internal/server/upstream"
)

// Name is the application_name of a probe's connection.
const Name = "pooler diagnosis"

var errAtLimit = errors.New("max_db_connections or max_user_connections leaves no connection for it")

// Prober has the latest answers of all servers. Any goroutine may use it.
type Prober struct {
	logins questions[struct{}]
	waits  questions[*Waits]
}

// New returns a Prober that has asked nothing. Its questions end when the pooler stops.
func New(pooler *instance.Instance) *Prober {
	return &Prober{logins: questions[struct{}]{pooler: pooler}, waits: questions[*Waits]{pooler: pooler}}
}

// Target is a server, and a pool whose login is used there.
type Target struct {
	Server string
	Pool   *registry.Pool
}

// LogIn tries a login with each target's pool, at any of its hosts. The answers are keyed by Server, which only tells
// targets apart here.
func (p *Prober) LogIn(targets []Target) map[string]Answer[struct{}] {
	return p.logins.ask(targets, func(ctx context.Context, target Target) (none struct{}, _ error) {
		release, ok := target.Pool.Backends.TakeSparePlace()
		if !ok {
			return none, errAtLimit
		}
		defer release()
		conn, _, err := target.Pool.Dial(ctx, purpose())
		if err == nil {
			conn.Close(closeTimeout)
		}
		return none, err
	})
}

// LatestLogin returns what LogIn last found, without asking.
func (p *Prober) LatestLogin(server string) Answer[struct{}] { return p.logins.latest(server) }

// Waits asks each target's server what its backends wait for. Server is the address of those backends.
func (p *Prober) Waits(targets []Target) map[string]Answer[*Waits] {
	return p.waits.ask(targets, func(ctx context.Context, target Target) (*Waits, error) {
		release, ok := target.Pool.Backends.TakeSparePlace()
		if !ok {
			return nil, errAtLimit
		}
		defer release()
		conn, err := target.Pool.DialAddress(ctx, target.Server, purpose())
		if err != nil {
			return nil, err
		}
		defer conn.Close(closeTimeout)
		return readWaits(ctx, conn)
	})
}

func purpose() upstream.Purpose {
	return upstream.Purpose{Settings: upstream.Named(Name), Use: budget.Spare}
}
