package upstream

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"pooler/internal/pool"
	"pooler/internal/process/wait"
	"pooler/internal/server/backend"
	"pooler/internal/server/topology"
)

// markUnreachable tells the pool which of a dial's failures count towards server_down_timeout.
func markUnreachable(err error) error {
	if errors.Is(err, topology.ErrNoRoom) || !backend.Unreachable(err) {
		return err
	}
	return pool.UnreachableError{Cause: err}
}

// IsUnreachable reports whether an error comes from a dial that has found no server to log in to.
func IsUnreachable(err error) bool { return errors.As(err, new(pool.UnreachableError)) }

// silentError ends a dial whose server has sent nothing for server_down_timeout.
type silentError struct{ server topology.Endpoint }

func (e silentError) Error() string { return fmt.Sprintf("%s does not answer", e.server) }
func (silentError) Unwrap() error   { return context.DeadlineExceeded }

// dialUnlessSilent is dialAt, but gives up on a server that stays silent for server_down_timeout. One that has answered is
// not down, however slow the rest of its login.
func (d *Dialer) dialUnlessSilent(ctx context.Context, at topology.Endpoint, why Purpose) (*backend.Conn, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var silentSince atomic.Int64 // It is 0 unless the dial waits for the server's first byte.
	ctx = backend.WithTrace(ctx, backend.Trace{
		Connecting: func() { silentSince.Store(int64(pool.Now())) },
		Answered:   func() { silentSince.Store(0) },
	})
	go func() {
		// The setting is read each time, so that a reload reaches a dial that is under way.
		const interval, leastSilence = 50 * time.Millisecond, 500 * time.Millisecond
		for wait.For(ctx, time.After(interval)) {
			timeout := d.pooler.Config().ServerDownTimeout
			if timeout > 0 && pool.Passed(pool.Instant(silentSince.Load()), max(timeout, leastSilence), pool.Now()) {
				cancel(silentError{at})
			}
		}
	}()
	conn, err := d.dialAt(ctx, at, why)
	silence, wasSilent := errors.AsType[silentError](context.Cause(ctx))
	if err != nil && wasSilent {
		return nil, failedAt{silence, at.String()}
	}
	return conn, err
}
