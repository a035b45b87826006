package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"go.uber.org/zap"

	"pooler/internal/admin"
	"pooler/internal/config"
	"pooler/internal/daemon"
	"pooler/internal/logging"
	"pooler/internal/metrics"
	"pooler/internal/proxy"
	"pooler/internal/takeover"
	"pooler/internal/web"
)

// serve runs the pooler until it has shut down.
func serve(cfg *config.Config, takesOver bool, parent *daemon.Parent, stderr io.Writer) error {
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
		err = s.run(cfg, prepared, takesOver, signals)
	}
	if err != nil {
		output.Quiet() // the caller tells standard error
		log.Error("cannot start", zap.Error(err))
		return err
	}
	log.Info("stopped")
	return nil
}

func (s *service) run(cfg *config.Config, prepared *proxy.Prepared, takesOver bool, signals <-chan os.Signal) (err error) {
	s.log.Info("starting", zap.String("version", admin.Version()), zap.Int("pid", os.Getpid()))
	s.note(cfg)
	var from *takeover.Inheritance
	if takesOver {
		if from, err = takeover.Ask(&cfg.Settings); err != nil {
			return fmt.Errorf("takeover: %w", err)
		}
	}
	if s.pidfile = daemon.Pidfile(cfg.PidFile); from == nil {
		err = s.pidfile.Claim()
	} else {
		s.log.Info("taking over from the running pooler")
		err = s.pidfile.Seize()
	}
	if err != nil {
		return err
	}
	defer func() {
		if err := s.pidfile.Release(); err != nil {
			s.log.Warn("cannot remove the pidfile", zap.Error(err))
		}
	}()
	defer s.sockets.close(cfg, s.log)
	if err := s.sockets.open(cfg, from, s.log); err != nil {
		return err
	}
	s.Proxy = prepared.Start(s.listeners, from, s.log, s.adopt)
	if s.http != nil {
		s.web = serveHTTP(s.http, web.Handler(s, metrics.Handler(s.Proxy), admin.Release(), s.log), s.log)
		defer s.web.stop()
	}
	go s.awaitSuccessors()

	s.log.Info("process up", zap.String("version", admin.Version()))
	s.systemd.Ready()
	s.parent.Report(nil)
	go s.systemd.Watch(s.Done(), s.status)
	obeySignals(s, signals, s.log)
	s.announceStop() // if the console asked for it
	return nil
}
