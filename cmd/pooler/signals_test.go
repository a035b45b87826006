package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"pooler/internal/admin"
)

// recorder is a pooler with a transaction that never ends and a file that never loads.
type recorder struct {
	calls    chan any
	done     chan struct{}
	stopping *bool
}

func (r recorder) Reload() error {
	r.calls <- "reload"
	return errors.New("pooler.toml:3: wrong")
}

func (r recorder) Pause(ctx context.Context, _ string) error {
	r.calls <- "pause"
	<-ctx.Done()
	return ctx.Err()
}

func (r recorder) Resume(string) error {
	r.calls <- "resume"
	return nil
}

func (r recorder) Shutdown(mode admin.ShutdownMode) {
	r.calls <- mode
	*r.stopping = true
	if mode == admin.ShutdownImmediate {
		close(r.done)
	}
}

func (r recorder) ShuttingDown() bool { return *r.stopping }

func (r recorder) Done() <-chan struct{} { return r.done }

func TestSignalsMeanWhatTheyDoToPgBouncer(t *testing.T) {
	const now = admin.ShutdownImmediate
	for _, c := range []struct {
		signals []os.Signal
		calls   []any
		logged  string
	}{
		{[]os.Signal{syscall.SIGHUP, syscall.SIGQUIT}, []any{"reload", now}, "SIGHUP, reloading"},
		{[]os.Signal{syscall.SIGTERM, syscall.SIGINT}, []any{admin.ShutdownWaitForClients, now}, "SIGINT, shutting down now"},
		{[]os.Signal{syscall.SIGINT, syscall.SIGUSR2, syscall.SIGTERM}, []any{admin.ShutdownWaitForServers, now}, "ignoring"},
		{[]os.Signal{syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGQUIT}, []any{"pause", "resume", now}, "resuming"},
	} {
		signals := make(chan os.Signal, len(c.signals))
		for _, s := range c.signals {
			signals <- s
		}
		pooler := recorder{calls: make(chan any, len(c.signals)), done: make(chan struct{}), stopping: new(bool)}
		var logs strings.Builder
		encoder := zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig())
		handleSignals(pooler, signals, zap.New(zapcore.NewCore(encoder, zapcore.AddSync(&logs), zap.InfoLevel)))
		close(pooler.calls)
		var calls []any
		for call := range pooler.calls {
			calls = append(calls, call)
		}
		if !slices.Equal(calls, c.calls) || !strings.Contains(logs.String(), c.logged) {
			t.Errorf("%v: called %v, want %v and %q in:\n%s", c.signals, calls, c.calls, c.logged, &logs)
		}
	}
}
