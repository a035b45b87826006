package main

import (
	"context"
	"os"
	"syscall"

	"go.uber.org/zap"

	"pooler/internal/admin"
)

// signalTarget is the part of a running pooler that signals control.
type signalTarget interface {
	Reload() error
	Pause(ctx context.Context, database string) error
	Resume(database string) error
	Shutdown(mode admin.ShutdownMode)
	ShuttingDown() bool
	Done() <-chan struct{}
}

const allDatabases = ""

// A signalHandler turns signals into commands, as PgBouncer does. The goroutine in handleSignals owns every field.
type signalHandler struct {
	pooler      signalTarget
	log         *zap.Logger
	stopWaiting func() // stopWaiting cancels the last Pause, and waits for that call to return.
}

// handleSignals returns when the pooler has shut down, for whatever reason.
func handleSignals(pooler signalTarget, signals <-chan os.Signal, log *zap.Logger) {
	h := signalHandler{pooler: pooler, log: log, stopWaiting: func() {}}
	for {
		select {
		case received := <-signals:
			h.handle(received)
		case <-pooler.Done():
			h.stopWaiting()
			return
		}
	}
}

func (h *signalHandler) handle(received os.Signal) {
	switch received {
	case syscall.SIGHUP:
		h.log.Info("got SIGHUP, reloading")
		_ = h.pooler.Reload() // it logs its own failure
	case syscall.SIGTERM:
		h.shutdown("SIGTERM", admin.ShutdownWaitForClients)
	case syscall.SIGINT:
		h.shutdown("SIGINT", admin.ShutdownWaitForServers)
	case syscall.SIGQUIT:
		h.shutdown("SIGQUIT", admin.ShutdownImmediate)
	case syscall.SIGUSR1:
		h.pause()
	case syscall.SIGUSR2:
		h.resume()
	}
}

func (h *signalHandler) shutdown(signalName string, mode admin.ShutdownMode) {
	if h.pooler.ShuttingDown() {
		mode = admin.ShutdownImmediate
	}
	when := map[admin.ShutdownMode]string{
		admin.ShutdownImmediate:      "now",
		admin.ShutdownWaitForServers: "once every server connection is released; repeat it to stop now",
		admin.ShutdownWaitForClients: "once every client has left; repeat it to stop now",
	}
	h.log.Info("got " + signalName + ", shutting down " + when[mode])
	h.pooler.Shutdown(mode)
}

// pause waits in the background, because a long transaction must not hold up other signals.
func (h *signalHandler) pause() {
	h.log.Info("got SIGUSR1, pausing")
	h.stopWaiting()
	ctx, cancel := context.WithCancel(context.Background())
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		if err := h.pooler.Pause(ctx, allDatabases); err == nil {
			h.log.Info("pause complete")
		} else if ctx.Err() == nil {
			h.log.Warn("could not pause", zap.Error(err))
		}
	}()
	h.stopWaiting = func() {
		cancel()
		<-returned
	}
}

func (h *signalHandler) resume() {
	if h.pooler.ShuttingDown() {
		h.log.Info("got SIGUSR2 while shutting down, ignoring it")
		return
	}
	h.log.Info("got SIGUSR2, resuming")
	h.stopWaiting() // Otherwise Resume could overtake the Pause that it is meant to end.
	if err := h.pooler.Resume(allDatabases); err != nil {
		h.log.Warn("could not resume", zap.Error(err))
	}
}
