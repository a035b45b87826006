package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"pooler/internal/pool"
	"pooler/internal/proto"
	"pooler/internal/server/backend"
	"pooler/internal/server/budget"
	"pooler/internal/server/topology"
	"pooler/internal/server/upstream"
	"pooler/internal/server/wal"
)

// standbyDialer opens the backends of a standby's pool.
type standbyDialer struct{ pool *Pool }

func (d standbyDialer) Dial(ctx context.Context) (pool.Conn, error) {
	p := d.pool
	host := p.standby.host.Load()
	conn, at, err := p.Dial(ctx, upstream.Purpose{Use: budget.Pooled})
	if err == nil {
		err = d.check(ctx, conn, host)
	}
	if err == nil {
		return p.registry.newBackend(p, conn, at, host), nil
	}
	if conn != nil {
		_ = conn.Net.Close() // It has failed already.
	}
	if !errors.Is(err, context.Canceled) && !errors.Is(err, topology.ErrNoRoom) {
		p.NoteError(err)
	}
	return nil, err
}

// Temporary is never true, because the waiters can use the primary at once.
func (standbyDialer) Temporary(error) bool { return false }

// check refuses a backend on which a query could mean something else than on the primary.
func (d standbyDialer) check(ctx context.Context, conn *backend.Conn, host *wal.Host) error {
	home := d.pool.Home()
	multiplexed, err := d.pool.IsMultiplexed(ctx, conn)
	if err != nil {
		return err
	}
	if multiplexed {
		return errors.New("the standby is behind a transaction pooler")
	}
	if err := host.Confirm(ctx, conn); err != nil {
		return err
	}
	isolation, err := askIsolation(ctx, conn)
	if err != nil {
		return err
	}
	if isolation != home.DefaultIsolation() {
		return differs("default_transaction_isolation", isolation, home.DefaultIsolation())
	}
	check, failure, err := runLoginCheck(ctx, home.login, conn)
	if err != nil {
		return err
	}
	if failure == nil && !check.Matches() {
		return errors.New("the standby has other defaults for the role than the primary")
	}
	conn.Parameters, err = asOnPrimary(conn.Parameters, &home.Greetings)
	return err
}

// asOnPrimary returns the parameters as a client is to be told them. Only those that describe the server itself may differ.
func asOnPrimary(parameters []proto.Setting, greetings *Greetings) ([]proto.Setting, error) {
	primary := greetings.Plain()
	parameters = slices.Clone(parameters)
	for i, own := range parameters {
		want := primary.Get(own.Name)
		if own.Value != want && own.Name != "in_hot_standby" && own.Name != "server_version" {
			return nil, differs(own.Name, own.Value, want)
		}
		parameters[i].Value = want
	}
	return parameters, nil
}

func differs(setting, standby, primary string) error {
	return fmt.Errorf("%s is %q on the standby, and %q on the primary", setting, standby, primary)
}

func askIsolation(ctx context.Context, conn *backend.Conn) (string, error) {
	rows, err := conn.Query(ctx, "SHOW default_transaction_isolation")
	if len(rows) != 1 || len(rows[0]) != 1 || rows[0][0] == nil {
		return "", err
	}
	return *rows[0][0], nil
}
