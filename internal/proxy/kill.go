package proxy

import (
	"context"
	"slices"

	"pooler/internal/admin"
	"pooler/internal/observe/stats"
	"pooler/internal/process/wait"
	"pooler/internal/proto"
)

// Kill pauses the database, and drops its clients and backends.
func (p *Proxy) Kill(ctx context.Context, name string) error {
	p.mu.Lock()
	place, err := p.pauseOf(name)
	if err == nil && *place == nil {
		*place = newPause(context.Background())
		p.applyPauses()
	}
	p.mu.Unlock()
	if err != nil {
		return err
	}
	_, err = p.kill(ctx, proto.Fatalf(proto.AdminShutdown, "database killed by an administrator"), func(row stats.Socket) bool {
		return row.Database == name || name == "" && row.Database != consoleName
	})
	return err
}

// KillClient drops one client or console.
func (p *Proxy) KillClient(ctx context.Context, id uint64) error {
	found, err := p.kill(ctx, proto.Fatalf(proto.AdminShutdown, "admin forced disconnect"), func(row stats.Socket) bool {
		return admin.ShownID(row.ID) == id
	})
	if !found {
		return consoleError("client not found")
	}
	return err
}

// kill returns once the chosen clients are no longer listed.
func (p *Proxy) kill(ctx context.Context, reason *proto.Error, chosen func(stats.Socket) bool) (found bool, err error) {
	var keys []uint64
	for _, c := range p.allClients() {
		if chosen(c.row()) {
			keys = append(keys, c.key.index())
			c.act(func(t *turn) { c.fail(reason, t) })
		}
	}
	for _, g := range p.allGuests() {
		if chosen(g.row()) {
			keys = append(keys, g.key.index())
			g.end(reason)
		}
	}
	return len(keys) > 0, wait.Until(ctx, func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return !slices.ContainsFunc(keys, func(key uint64) bool { return p.clients[key] != nil || p.guests[key] != nil })
	})
}
