package proxy

import (
	"context"
	"errors"
	"time"

	"pooler/internal/admin"
	"pooler/internal/observe/stats"
)

// errReplaced is for a console that has stayed open through a takeover. The newest process decides what is paused.
var errReplaced = errors.New("a new process has taken over: connect again, to its console")

// Pause holds new work, and returns when the database's backends are closed, in an older process too, or ctx ends.
func (p *Proxy) Pause(ctx context.Context, database string) error {
	if p.Takeover.Replaced() {
		return errReplaced
	}
	request, err := p.registry.RequestPause(database, false)
	if err != nil {
		return err
	}
	return request.Await(ctx, p.Takeover.AwaitPause)
}

// PauseWithin is Pause, but takes its request back unless the pause is complete in time.
func (p *Proxy) PauseWithin(ctx context.Context, database string, timeout time.Duration) error {
	if p.Takeover.Replaced() {
		return errReplaced
	}
	request, err := p.registry.RequestPause(database, true)
	if err != nil {
		return err
	}
	timedOut := new(admin.PauseTimeout)
	ctx, stop := context.WithTimeoutCause(ctx, timeout, timedOut)
	defer stop()
	err = request.Await(ctx, p.Takeover.AwaitPause)
	if err == nil {
		request.Keep()
		return nil
	}
	if errors.Is(err, timedOut) {
		// Afterwards the clients that have been waiting would hold backends too.
		timedOut.Blockers = p.Blockers(database)
	}
	timedOut.StillPaused = request.Withdraw()
	return err
}

// Resume ends a pause or a suspension.
func (p *Proxy) Resume(database string) error {
	if p.Takeover.Replaced() && p.registry.Suspension() == nil {
		return errReplaced
	}
	return p.registry.Resume(database)
}

// Blockers says what a pause of the database waits for.
func (p *Proxy) Blockers(database string) stats.Blockers {
	return stats.Blockers{Clients: p.BlockingClients(database), InOldProcess: !p.Takeover.OlderHavePaused(database)}
}
