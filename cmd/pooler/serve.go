package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"go.uber.org/zap"

	"pooler/internal/admin"
	"pooler/internal/config"
	"pooler/internal/logging"
	"pooler/internal/metrics"
	"pooler/internal/proxy"
)

// serve runs the pooler until it has shut down.
func serve(cfg *config.Config, logs io.Writer) error {
	// Before anything listens: by default most of these would end the process.
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	defer signal.Stop(signals)
	// A log collector that dies must not take the clients with it.
	signal.Ignore(syscall.SIGPIPE)

	// A thread with nothing to do spins and is woken again, which costs more than it gains on a shared core.
	runtime.GOMAXPROCS(cmp.Or(cfg.WorkerThreads, max(runtime.GOMAXPROCS(0)/2, 1)))

	level := zap.NewAtomicLevel()
	log := logging.New(logs, cfg.LogFormat, level)
	adopt := func(cfg *config.Config) {
		level.SetLevel(logging.Level(cfg.Verbose))
		for _, warning := range cfg.Warnings() {
			log.Warn(warning)
		}
		if names := cfg.Deferred(); len(names) > 0 {
			log.Warn("these settings keep their old values until a restart", zap.Strings("settings", names))
		}
	}
	log.Info("starting", zap.String("version", admin.Version()), zap.Int("pid", os.Getpid()))
	adopt(cfg)

	// Bound first, so that a taken port stops the start before any client is accepted.
	var httpListener net.Listener
	if cfg.HTTPAddr != "" {
		var err error
		if httpListener, err = net.Listen("tcp", cfg.HTTPAddr); err != nil {
			return fmt.Errorf("http_addr: %w", err)
		}
		defer httpListener.Close()
	}
	p, err := proxy.Start(cfg, log, adopt)
	if err != nil {
		return err
	}
	if httpListener != nil {
		defer serveHTTP(httpListener, metrics.Handler(p), log).Close()
	}
	obeySignals(p, signals, log)
	log.Info("stopped")
	return nil
}

// serveHTTP serves until the returned server is closed. A failure is only logged: clients matter more than metrics.
func serveHTTP(listener net.Listener, handler http.Handler, log *zap.Logger) io.Closer {
	server := &http.Server{
		Handler:      handler,
		ReadTimeout:  10 * time.Second,
		WriteTimeout: time.Minute,
		IdleTimeout:  2 * time.Minute,
		ErrorLog:     zap.NewStdLog(log),
	}
	log.Info("serving metrics", zap.Stringer("addr", listener.Addr()))
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("metrics are no longer served", zap.Error(err))
		}
	}()
	return server
}
