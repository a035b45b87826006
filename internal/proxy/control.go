package proxy

import (
	"context"
	"time"

	"go.uber.org/zap"

	"pooler/internal/admin"
	"pooler/internal/pool"
	"pooler/internal/proto"
)

// pause lasts from PAUSE to RESUME.
type pause struct {
	ctx    context.Context // ends at RESUME
	resume context.CancelFunc
}

// pauseOf returns where the pause of a database, or of all for "", is kept. The caller holds p.mu.
func (p *Proxy) pauseOf(name string) (**pause, error) {
	if name == "" {
		return &p.pause, nil
	}
	db := p.databaseFor(name)
	if db == nil {
		return nil, proto.Errorf(proto.InvalidCatalogName, "no such database: %s", name)
	}
	return &db.pause, nil
}

// paused needs p.mu, as applyPauses does.
func (p *Proxy) paused(name string) bool {
	db := p.databases[name]
	return p.pause != nil || db != nil && db.pause != nil
}

// applyPauses makes every pool follow the pauses in force.
func (p *Proxy) applyPauses() {
	apply := func(name string, to *pool.Pool) {
		if p.paused(name) {
			to.Pause()
		} else {
			to.Resume()
		}
	}
	for _, db := range p.databases {
		for _, g := range db.groups {
			apply(db.name, g.pool)
		}
	}
	for key, l := range p.lookups {
		apply(key.database, l.pool)
	}
}

// Pause holds new work, and returns when the database's backends are closed or ctx ends.
func (p *Proxy) Pause(ctx context.Context, name string) error {
	paused, err := p.beginPause(name)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer context.AfterFunc(paused.ctx, func() {
		stop(proto.Errorf(proto.NotInPrerequisiteState, "resumed before the pause was complete"))
	})()
	for _, draining := range p.poolsOf(name) {
		if draining.Drained(ctx) != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

func (p *Proxy) beginPause(name string) (*pause, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	place, err := p.pauseOf(name)
	if err != nil {
		return nil, err
	}
	if p.pause != nil {
		return nil, proto.Errorf(proto.NotInPrerequisiteState, "already suspended/paused")
	}
	if *place == nil {
		*place = new(pause)
		(*place).ctx, (*place).resume = context.WithCancel(context.Background())
	}
	p.log.Info("pausing", scope(name))
	p.applyPauses()
	return *place, nil
}

// Resume ends a pause.
func (p *Proxy) Resume(name string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	place, err := p.pauseOf(name)
	switch {
	case err != nil:
		return err
	case *place == nil && name == "":
		return proto.Errorf(proto.NotInPrerequisiteState, "pooler is not paused/suspended")
	case *place == nil:
		return proto.Errorf(proto.NotInPrerequisiteState, "database %s is not paused", name)
	}
	(*place).resume()
	*place = nil
	p.log.Info("resuming", scope(name))
	p.applyPauses()
	return nil
}

// Reconnect closes each of the database's backends once it is free.
func (p *Proxy) Reconnect(name string) error {
	p.mu.Lock()
	_, err := p.pauseOf(name)
	p.mu.Unlock()
	if err != nil {
		return err
	}
	p.log.Info("reconnecting", scope(name))
	for _, stale := range p.poolsOf(name) {
		stale.Reconnect("RECONNECT")
	}
	for _, g := range p.groupsOf(name) {
		g.forgetGreetings()
		g.database.dropListeners("RECONNECT")
	}
	return nil
}

func scope(database string) zap.Field {
	if database == "" {
		return zap.Skip()
	}
	return zap.String("database", database)
}

// Shutdown stops accepting, and stops altogether when the mode's wait is over. It does not wait.
func (p *Proxy) Shutdown(mode admin.ShutdownMode) {
	p.mu.Lock()
	p.stopping = &mode
	p.mu.Unlock()
	p.draining.Do(func() { closeAll(p.listeners) })
	switch mode {
	case admin.ShutdownImmediate:
		p.stop(shuttingDown())
	case admin.ShutdownWaitForServers:
		for _, g := range p.groupsOf("") {
			g.pool.Close()
		}
	}
}

// drained reports whether a shutdown has nothing more to wait for.
func (p *Proxy) drained() bool {
	p.mu.Lock()
	mode, clients := p.stopping, len(p.clients)+len(p.consoles)
	p.mu.Unlock()
	if mode == nil || *mode == admin.ShutdownWaitForClients {
		return mode != nil && clients == 0
	}
	for _, g := range p.groupsOf("") {
		if len(g.allServers()) > 0 {
			return false
		}
	}
	return true
}

// closeEverything tells the clients why they are cut off, and gives the last words a moment to be sent.
func (p *Proxy) closeEverything() {
	const patience = time.Second
	for _, c := range p.allClients() {
		c.act(func(t *turn) { c.fail(shuttingDown(), t) })
	}
	pools := p.poolsOf("")
	p.manager.Close()
	_ = p.pacer.Close() // it has nothing to flush
	ctx, stop := context.WithTimeout(context.Background(), patience)
	defer stop()
	for _, draining := range pools {
		_ = draining.Drained(ctx) // the exit closes what is left
	}
	go func() {
		p.serving.Wait()
		stop()
	}()
	<-ctx.Done()
}
