package proxy

import "context"

// pause lasts from PAUSE to RESUME.
type pause struct {
	ctx    context.Context // ends at RESUME
	resume context.CancelFunc
}

func newPause(lifetime context.Context) *pause {
	ctx, resume := context.WithCancel(lifetime)
	return &pause{ctx, resume}
}

// pauseOf returns where the pause of a database, or of all for "", is kept. The caller holds p.mu.
func (p *Proxy) pauseOf(name string) (**pause, error) {
	if name == "" {
		return &p.pause, nil
	}
	db, err := p.namedDatabase(name)
	if err != nil {
		return nil, err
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
	for name, each := range p.pools {
		if p.paused(name) {
			each.Pause()
		} else {
			each.Resume()
		}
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
		stop(consoleError("resumed before the pause was complete"))
	})()
	for _, draining := range p.poolsOf(name) {
		if draining.Drained(ctx) != nil {
			return context.Cause(ctx)
		}
	}
	return p.awaitPredecessorsPause(ctx, name)
}

func (p *Proxy) beginPause(name string) (*pause, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	place, err := p.pauseOf(name)
	if err != nil {
		return nil, err
	}
	if p.pause != nil || p.suspension.Load() != nil {
		return nil, alreadyPaused()
	}
	if *place == nil {
		*place = newPause(context.Background())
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
	switch suspension := p.suspension.Load(); {
	case err != nil:
		return err
	case p.stopping != nil:
		return consoleError("pooler is shutting down")
	case name == "" && suspension != nil:
		p.suspension.Store(nil)
		suspension.resume()
		return nil
	case *place == nil && name == "":
		return consoleError("pooler is not paused/suspended")
	case *place == nil:
		return consoleError("database %s is not paused", name)
	}
	(*place).resume()
	*place = nil
	p.log.Info("resuming", scope(name))
	p.applyPauses()
	return nil
}
