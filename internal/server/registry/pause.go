package registry

import (
	"context"
	"errors"
	"fmt"

	"go.uber.org/zap"

	"pooler/internal/observe/stats"
)

var errAlreadyPaused = errors.New("already suspended/paused")

// pause lasts from PAUSE or SUSPEND until RESUME, which ends its context.
type pause struct {
	ctx    context.Context
	resume context.CancelFunc
	// requests counts the commands that have asked for the pause, and not taken that back. Registry.mu guards it.
	requests int
}

func newPause(lifetime context.Context) *pause {
	ctx, resume := context.WithCancel(lifetime)
	return &pause{ctx: ctx, resume: resume}
}

// pauseOfLocked returns where the pause of one database, or of all for "", is kept.
func (r *Registry) pauseOfLocked(name string) (**pause, error) {
	if name == "" {
		return &r.pause, nil
	}
	db, err := r.namedLocked(name)
	if err != nil {
		return nil, err
	}
	return &db.pause, nil
}

// CheckName returns the error for a console command that names no database. "" stands for all.
func (r *Registry) CheckName(name string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, err := r.pauseOfLocked(name)
	return err
}

func (r *Registry) pausedLocked(name string) bool {
	db := r.databases[name]
	return r.pause != nil || db != nil && db.pause != nil
}

func (r *Registry) applyPausesLocked() {
	for name, p := range r.everyPoolLocked {
		if r.pausedLocked(name) {
			p.Pause()
		} else {
			p.Resume()
		}
	}
}

// BeginPause holds the new work of one database, or of all for "". It returns a context that ends at RESUME. With force,
// which is for KILL, it does not mind that everything is paused or suspended already.
func (r *Registry) BeginPause(name string, force bool) (context.Context, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p, err := r.beginPauseLocked(name, force)
	if err != nil {
		return nil, err
	}
	return p.ctx, nil
}

func (r *Registry) beginPauseLocked(name string, force bool) (*pause, error) {
	place, err := r.pauseOfLocked(name)
	switch {
	case err != nil:
		return nil, err
	case force:
	case r.pause != nil || r.suspension.Load() != nil:
		return nil, errAlreadyPaused
	default:
		r.pooler.Log.Info("pausing", scope(name))
	}
	if *place == nil {
		*place = newPause(context.Background())
	}
	(*place).requests++
	r.applyPausesLocked()
	return *place, nil
}

// Resume ends a pause or, for "", a suspension.
func (r *Registry) Resume(name string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	place, err := r.pauseOfLocked(name)
	switch suspension := r.suspension.Load(); {
	case err != nil:
		return err
	case r.stopping:
		return errors.New("pooler is shutting down")
	case name == "" && suspension != nil:
		r.suspension.Store(nil)
		suspension.resume()
		return nil
	case *place == nil && name == "":
		return errors.New("pooler is not paused/suspended")
	case *place == nil:
		return fmt.Errorf("database %s is not paused", name)
	}
	r.endPauseLocked(name, place)
	return nil
}

func (r *Registry) endPauseLocked(name string, place **pause) {
	(*place).resume()
	*place = nil
	r.pooler.Log.Info("resuming", scope(name))
	r.applyPausesLocked()
}

// Suspend begins a suspension. It lasts until RESUME, or until lifetime ends or undo is called.
func (r *Registry) Suspend(lifetime context.Context) (undo func(), err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pause != nil || r.suspension.Load() != nil {
		return nil, errAlreadyPaused
	}
	suspension := newPause(lifetime)
	r.suspension.Store(suspension)
	context.AfterFunc(suspension.ctx, func() { r.suspension.CompareAndSwap(suspension, nil) })
	return suspension.resume, nil
}

// Suspension returns nil unless the pooler is suspended, and then a channel that closes at the end of that.
func (r *Registry) Suspension() <-chan struct{} {
	if suspension := r.suspension.Load(); suspension != nil {
		return suspension.ctx.Done()
	}
	return nil
}

// State says whether the whole pooler is paused or suspended.
func (r *Registry) State() stats.RunState {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.suspension.Load() != nil:
		return stats.Suspended
	case r.pause != nil:
		return stats.Paused
	}
	return stats.Running
}

// Restrictions lists the paused and the disabled databases. A pause of all is "", and comes last, because it would
// refuse any after it.
func (r *Registry) Restrictions() (paused, disabled []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, db := range r.databases {
		if db.pause != nil {
			paused = append(paused, db.name)
		}
		if db.disabled {
			disabled = append(disabled, db.name)
		}
	}
	if r.pause != nil {
		paused = append(paused, "")
	}
	return paused, disabled
}

func scope(database string) zap.Field {
	if database == "" {
		return zap.Skip()
	}
	return zap.String("database", database)
}
