package proxy

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"pooler/internal/admin"
	"pooler/internal/config"
	"pooler/internal/observe/stats"
	"pooler/internal/process/wait"
	"pooler/internal/proto"
)

// These are the commands of admin.Pooler. The database "" stands for all.

// Disable refuses the database's new clients.
func (p *Proxy) Disable(database string) error { return p.registry.SetDisabled(database, true) }

// Enable undoes Disable.
func (p *Proxy) Enable(database string) error { return p.registry.SetDisabled(database, false) }

// Reconnect closes each of the database's backends once it is free.
func (p *Proxy) Reconnect(database string) error { return p.registry.Reconnect(database) }

// WaitClose returns when none of the database's backends is waiting to be closed.
func (p *Proxy) WaitClose(ctx context.Context, database string) error {
	if err := p.registry.CheckName(database); err != nil {
		return err
	}
	return wait.Until(ctx, func() bool { return !p.relay.CloseNeeded(database) })
}

// Suspend stops taking clients' requests until RESUME, or until the operator's connection ends, which is lifetime.
func (p *Proxy) Suspend(ctx, lifetime context.Context) error {
	undo, err := p.registry.Suspend(lifetime)
	if err != nil {
		return err
	}
	if err = p.relay.Flush(ctx); err != nil {
		undo()
	}
	return err
}

// Kill pauses the database, and drops its clients and backends.
func (p *Proxy) Kill(ctx context.Context, database string) error {
	if p.Takeover.Replaced() {
		return errReplaced
	}
	if _, err := p.registry.BeginPause(database, true); err != nil {
		return err
	}
	_, err := p.kill(ctx, "database killed by an administrator", func(row stats.Socket) bool {
		return row.Database == database || database == "" && row.Database != config.ConsoleName
	})
	return err
}

// KillClient drops one client or console.
func (p *Proxy) KillClient(ctx context.Context, id uint64) error {
	found, err := p.kill(ctx, "admin forced disconnect", func(row stats.Socket) bool { return admin.ShownID(row.ID) == id })
	if !found {
		return errors.New("client not found")
	}
	return err
}

// KillUser drops a user's clients, and spares its consoles.
func (p *Proxy) KillUser(ctx context.Context, user string) error {
	found, err := p.kill(ctx, "admin forced disconnect", func(row stats.Socket) bool { return row.User == user && row.Database != config.ConsoleName })
	if !found {
		return fmt.Errorf("no client of user %q", user)
	}
	return err
}

// CancelClient cancels one client's query, whether that runs or waits.
func (p *Proxy) CancelClient(id uint64) error {
	if !p.cancelClient(func(other uint64) bool { return admin.ShownID(other) == id }) {
		return errors.New("client not found")
	}
	return nil
}

func (p *Proxy) cancelClient(chosen func(id uint64) bool) (found bool) {
	return p.Takeover.Older.Cancel(func(row stats.Socket) bool { return chosen(row.ID) }) || p.relay.CancelClient(chosen)
}

// beginKill goes to the older processes first, because a client may be on its way from there.
func (p *Proxy) beginKill(message string, chosen func(stats.Socket) bool) (ids []uint64) {
	reason := proto.Fatalf(proto.AdminShutdown, "%s", message)
	return slices.Concat(p.Takeover.Older.Kill(message, chosen), p.relay.Kill(reason, chosen), p.unpooled.Kill(reason, chosen))
}

// kill returns once the chosen clients are no longer listed.
func (p *Proxy) kill(ctx context.Context, message string, chosen func(stats.Socket) bool) (found bool, err error) {
	ids := p.beginKill(message, chosen)
	slices.Sort(ids)
	return len(ids) > 0, wait.Until(ctx, func() bool {
		return !slices.ContainsFunc(p.Clients(), func(row stats.Socket) bool {
			_, killed := slices.BinarySearch(ids, row.ID)
			return killed
		})
	})
}
