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
	"pooler/internal/daemon"
	"pooler/internal/listen"
	"pooler/internal/logging"
	"pooler/internal/metrics"
	"pooler/internal/proxy"
)

// serve runs the pooler until it has shut down.
func serve(cfg *config.Config, parent *daemon.Parent, stderr io.Writer) error {
	// Before anything listens: by default most of these would end the process.
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	defer signal.Stop(signals)
	// A log collector that dies must not take the clients with it.
	signal.Ignore(syscall.SIGPIPE)

	// A thread with nothing to do spins and is woken again, which costs more than it gains on a shared core.
	runtime.GOMAXPROCS(cmp.Or(cfg.WorkerThreads, max(runtime.GOMAXPROCS(0)/2, 1)))

	prepared, unusable := proxy.Prepare(cfg)
	// Before any file is made, so that the user can reopen and remove it.
	if err := daemon.Become(cfg.RunAs); err != nil {
		return err
	}
	output := logging.NewOutput(stderr)
	defer output.Close()
	if err := output.Configure(&cfg.Settings); err != nil {
		return err
	}
	log := output.Logger(cfg.LogFormat)
	s := &service{log: log, output: output, systemd: daemon.Systemd{Log: log}, parent: parent}
	err := unusable
	if err == nil {
		err = s.run(cfg, prepared, signals)
	}
	if err != nil {
		output.Quiet() // the caller tells standard error
		log.Error("cannot start", zap.Error(err))
		return err
	}
	log.Info("stopped")
	return nil
}

func (s *service) run(cfg *config.Config, prepared *proxy.Prepared, signals <-chan os.Signal) (err error) {
	s.log.Info("starting", zap.String("version", admin.Version()), zap.Int("pid", os.Getpid()))
	s.warnAbout(cfg)
	pidfile := daemon.Pidfile(cfg.PidFile)
	if err := pidfile.Claim(); err != nil {
		return err
	}
	defer func() {
		if err := pidfile.Release(); err != nil {
			s.log.Warn("cannot remove the pidfile", zap.Error(err))
		}
	}()

	// Bound first, so that a taken port stops the start before any client is accepted.
	var httpListener net.Listener
	if cfg.HTTPAddr != "" {
		if httpListener, err = net.Listen("tcp", cfg.HTTPAddr); err != nil {
			return fmt.Errorf("http_addr: %w", err)
		}
		defer httpListener.Close()
	}
	if s.listeners, err = listen.Open(cfg, s.log); err != nil {
		return err
	}
	defer listen.Close(s.listeners)
	s.Proxy = prepared.Start(s.listeners, s.log, s.adopt)
	if httpListener != nil {
		defer serveHTTP(httpListener, metrics.Handler(s.Proxy), s.log).Close()
	}

	s.log.Info("process up", zap.String("version", admin.Version()))
	s.systemd.Ready()
	s.parent.Report(nil)
	go s.systemd.Watch(s.Done(), s.status)
	obeySignals(s, signals, s.log)
	s.announceStop() // if the console asked for it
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
