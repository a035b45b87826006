package registry

import (
	"context"
	"errors"
)

// PauseRequest is one PAUSE command's part in a pause, which other commands may have asked for too.
type PauseRequest struct {
	registry *Registry
	name     string
	pause    *pause
}

// RequestPause is BeginPause for a command that waits. After a provisional request, Keep or Withdraw must follow.
func (r *Registry) RequestPause(name string, provisional bool) (*PauseRequest, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p, err := r.beginPauseLocked(name, false)
	if err != nil {
		return nil, err
	}
	if provisional {
		r.provisionalPauses++
	}
	return &PauseRequest{r, name, p}, nil
}

// Await waits until the database's backends are closed, and then for awaitMore. RESUME ends both waits.
func (q *PauseRequest) Await(ctx context.Context, awaitMore func(context.Context, string) error) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer context.AfterFunc(q.pause.ctx, func() { stop(errors.New("resumed before the pause was complete")) })()
	for _, p := range q.registry.everyPool(q.name) {
		if p.Drained(ctx) != nil {
			return context.Cause(ctx)
		}
	}
	return awaitMore(ctx, q.name)
}

// Keep makes a provisional request last until RESUME.
func (q *PauseRequest) Keep() {
	q.registry.mu.Lock()
	defer q.registry.mu.Unlock()
	q.registry.provisionalPauses--
}

// Withdraw takes a provisional request back, and resumes unless another command relies on the same pause.
func (q *PauseRequest) Withdraw() (stillPaused bool) {
	r := q.registry
	r.mu.Lock()
	defer r.mu.Unlock()
	r.provisionalPauses--
	q.pause.requests--
	place, err := r.pauseOfLocked(q.name)
	if err == nil && *place == q.pause && q.pause.requests == 0 {
		r.endPauseLocked(q.name, place)
	}
	return r.pausedLocked(q.name)
}

// HasProvisionalPause reports whether a request may still be withdrawn.
func (r *Registry) HasProvisionalPause() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.provisionalPauses > 0
}
