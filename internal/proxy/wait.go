package proxy

import (
	"context"
	"time"
)

// withTimeout takes 0 for no limit.
func withTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout > 0 {
		return context.WithTimeout(ctx, timeout)
	}
	return context.WithCancel(ctx)
}

// await reports whether c was ready before ctx ended.
func await[T any](ctx context.Context, c <-chan T) bool {
	select {
	case <-c:
		return true
	case <-ctx.Done():
		return false
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// poll returns when done does, or ctx ends. It is for console commands, so that the relay need signal nothing.
func poll(ctx context.Context, done func() bool) error {
	const interval = 10 * time.Millisecond
	for !done() {
		if !await(ctx, time.After(interval)) {
			return context.Cause(ctx)
		}
	}
	return nil
}
