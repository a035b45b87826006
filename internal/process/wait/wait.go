// Package wait has the ways of waiting that end with a context.
package wait

import (
	"context"
	"time"
)

// WithTimeout is context.WithTimeout for a setting, where 0 means no limit.
func WithTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout > 0 {
		return context.WithTimeout(ctx, timeout)
	}
	return context.WithCancel(ctx)
}

// For reports whether c was ready before ctx ended.
func For[T any](ctx context.Context, c <-chan T) bool {
	select {
	case <-c:
		return true
	case <-ctx.Done():
		return false
	}
}

// Closed reports whether c is closed already.
func Closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Until polls done until it is true or ctx ends. Console commands poll, so that a query need signal nothing.
func Until(ctx context.Context, done func() bool) error {
	const interval = 10 * time.Millisecond
	for !done() {
		if !For(ctx, time.After(interval)) {
			return context.Cause(ctx)
		}
	}
	return nil
}
