package proxy

import (
	"context"
	"slices"

	"pooler/internal/process/wait"
)

// Reconnect closes each of the database's backends once it is free.
func (p *Proxy) Reconnect(name string) error {
	if err := p.checkName(name); err != nil {
		return err
	}
	p.log.Info("reconnecting", scope(name))
	for _, stale := range p.poolsOf(name) {
		stale.Reconnect(reasonReconfigured + " (RECONNECT)")
	}
	for _, g := range p.groupsOf(name) {
		g.forgetGreetings()
		g.database.dropListeners("RECONNECT")
	}
	return nil
}

// WaitClose returns when none of the database's backends is waiting to be closed.
func (p *Proxy) WaitClose(ctx context.Context, name string) error {
	if err := p.checkName(name); err != nil {
		return err
	}
	return wait.Until(ctx, func() bool {
		return !slices.ContainsFunc(p.groupsOf(name), func(g *group) bool {
			return slices.ContainsFunc(g.allServers(), func(s *server) bool { return s.slot.CloseNeeded() })
		})
	})
}

func (p *Proxy) checkName(name string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, err := p.pauseOf(name)
	return err
}
