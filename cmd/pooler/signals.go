package main

import (
	"context"
	"os"
	"syscall"

	"go.uber.org/zap"

	"pooler/internal/admin"
)

// controls is what signals can do to a running pooler.
type controls interface {
	Reload() error
	Pause(ctx context.Context, database string) error
	Resume(database string) error
	Shutdown(mode admin.ShutdownMode)
	ShuttingDown() bool
	Done() <-chan struct{}
}

const allDatabases = ""

// An operator turns signals into commands, as PgBouncer does. The goroutine in obeySignals owns every field.
type operator struct {
	pooler      controls
	log         *zap.Logger
	stopWaiting func() // ends the wait of the last Pause, and returns once that call has
}

// obeySignals returns when the pooler has shut down, for whatever reason.
func obeySignals(pooler controls, signals <-chan os.Signal, log *zap.Logger) {
	o := operator{pooler: pooler, log: log, stopWaiting: func() {}}
	for {
		select {
		case received := <-signals:
			o.obey(received)
		case <-pooler.Done():
			o.stopWaiting()
			return
		}
	}
}

func (o *operator) obey(received os.Signal) {
	switch received {
	case syscall.SIGHUP:
		o.log.Info("got SIGHUP, reloading")
		_ = o.pooler.Reload() // it logs its own failure
	case syscall.SIGTERM:
		o.shutdown("SIGTERM", admin.ShutdownWaitForClients)
	case syscall.SIGINT:
		o.shutdown("SIGINT", admin.ShutdownWaitForServers)
	case syscall.SIGQUIT:
		o.shutdown("SIGQUIT", admin.ShutdownImmediate)
	case syscall.SIGUSR1:
		o.pause()
	case syscall.SIGUSR2:
		o.resume()
	}
}

func (o *operator) shutdown(signalName string, mode admin.ShutdownMode) {
	if o.pooler.ShuttingDown() {
		mode = admin.ShutdownImmediate
	}
	when := map[admin.ShutdownMode]string{
		admin.ShutdownImmediate:      "now",
		admin.ShutdownWaitForServers: "once every server connection is released; repeat it to stop now",
		admin.ShutdownWaitForClients: "once every client has left; repeat it to stop now",
	}
	o.log.Info("got " + signalName + ", shutting down " + when[mode])
	o.pooler.Shutdown(mode)
}

// pause waits in the background, because a long transaction must not hold up other signals.
func (o *operator) pause() {
	o.log.Info("got SIGUSR1, pausing")
	o.stopWaiting()
	ctx, cancel := context.WithCancel(context.Background())
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		if err := o.pooler.Pause(ctx, allDatabases); err == nil {
			o.log.Info("pause complete")
		} else if ctx.Err() == nil {
			o.log.Warn("could not pause", zap.Error(err))
		}
	}()
	o.stopWaiting = func() {
		cancel()
		<-returned
	}
}

func (o *operator) resume() {
	if o.pooler.ShuttingDown() {
		o.log.Info("got SIGUSR2 while shutting down, ignoring it")
		return
	}
	o.log.Info("got SIGUSR2, resuming")
	o.stopWaiting() // or Resume could overtake the Pause that it is meant to end
	if err := o.pooler.Resume(allDatabases); err != nil {
		o.log.Warn("could not resume", zap.Error(err))
	}
}
