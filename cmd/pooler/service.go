package main

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"pooler/internal/admin"
	"pooler/internal/config"
	"pooler/internal/observe/metrics"
	"pooler/internal/observe/tracing"
	"pooler/internal/observe/web"
	"pooler/internal/process/daemon"
	"pooler/internal/process/descriptors"
	"pooler/internal/process/instance"
	"pooler/internal/process/listen"
	"pooler/internal/process/logging"
	"pooler/internal/process/takeover"
	"pooler/internal/proxy"
)

// A service is the pooler as a process: it keeps the log, the listeners and systemd in step with the proxy.
type service struct {
	*proxy.Proxy
	log     *zap.Logger
	output  *logging.Output
	systemd daemon.Systemd
	parent  *daemon.Parent
	pidfile daemon.Pidfile
	sockets
	web *webServer

	drainOnSigterm atomic.Bool
	// takeoverEnded waits for serveTakeovers.
	takeoverEnded sync.WaitGroup
	// replaced is set once another process has taken over.
	replaced atomic.Bool
	// These belong to the goroutine that handles signals. stopping is what systemd has been told.
	stopping, askedToStop, stopsNow bool
}

// Reload is SIGHUP. A rotated log is let go even if the configuration has a mistake.
func (s *service) Reload() error {
	if !s.stopping {
		s.systemd.Reloading()
		defer s.systemd.Ready()
	}
	s.reportLogfile(s.output.Reopen())
	return s.Proxy.Reload()
}

// Shutdown is SIGTERM, SIGINT or SIGQUIT.
func (s *service) Shutdown(mode admin.ShutdownMode) {
	if mode == admin.ShutdownWaitForClients && s.drainOnSigterm.Load() {
		mode = admin.ShutdownDrain
	}
	s.askedToStop, s.stopsNow = true, mode == admin.ShutdownImmediate
	s.announceStop()
	s.Proxy.Shutdown(mode)
}

// Leaving is false in a takeover, which leaves the address in service.
func (s *service) Leaving() bool { return s.Proxy.ShuttingDown() && !s.replaced.Load() }

// ShuttingDown says whether a signal to stop is the second. The drain at the end of a takeover does not count as a first,
// because the second cuts the TLS clients that the new process serves.
func (s *service) ShuttingDown() bool {
	return s.askedToStop || s.Proxy.ShuttingDown() && !s.replaced.Load()
}

func (s *service) announceStop() {
	if !s.stopping && !s.replaced.Load() {
		s.stopping = true
		s.systemd.Stopping()
	}
}

// adopt follows each configuration that a reload or SET puts in force.
func (s *service) adopt(cfg *config.Config) {
	s.reportLogfile(s.output.Configure(&cfg.Settings))
	if err := listen.Configure(s.listeners, &cfg.Settings); err != nil {
		s.log.Warn("cannot change the listening sockets", zap.Error(err))
	}
	s.note(cfg)
}

func (s *service) reportLogfile(err error) {
	if err != nil {
		s.log.Error("the old logfile stays in use", zap.Error(err))
	}
}

func (s *service) note(cfg *config.Config) {
	s.drainOnSigterm.Store(cfg.DrainOnSigterm)
	for _, warning := range append(cfg.Warnings(), descriptors.Warnings(cfg, descriptors.Limit())...) {
		s.log.Warn(warning)
	}
	if names := cfg.Deferred(); len(names) > 0 {
		s.log.Warn("these settings keep their old values until a restart", zap.Strings("settings", names))
	}
}

// status takes the pooler's main locks, so a deadlock starves the watchdog.
func (s *service) status() string {
	lists := s.Lists()
	return fmt.Sprintf("clients: %d, servers: %d", lists.Clients, lists.Servers)
}

func (s *service) run(cfg *config.Config, pooler *instance.Instance, takesOver bool, signals <-chan os.Signal) (err error) {
	s.log.Info("starting", zap.String("version", admin.Version()), zap.Int("pid", os.Getpid()))
	s.note(cfg)
	if tracing.Enabled() {
		exporter, err := tracing.Start(pooler.Context, admin.Release(), s.log)
		if err != nil {
			return err
		}
		defer exporter.Stop()
		pooler.Tracer = exporter
		s.log.Info("exporting traces by OTLP over HTTP")
	}
	var from *takeover.Inheritance
	if takesOver {
		from, err = takeover.Ask(&cfg.Settings)
		if err != nil {
			return fmt.Errorf("takeover: %w", err)
		}
	}
	s.pidfile = daemon.Pidfile(cfg.PidFile)
	if from == nil {
		err = s.pidfile.Claim()
	} else {
		s.log.Info("taking over from the running pooler")
		err = s.pidfile.Replace()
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
	s.Proxy = proxy.Start(pooler, s.listeners, from, s.adopt)
	if s.http != nil {
		scrapes := web.Metrics{Open: metrics.Handler(s.Proxy, false), WithNames: metrics.Handler(s.Proxy, true)}
		s.web = serveHTTP(s.http, web.Handler(s, scrapes, admin.Release(), s.log), s.log)
		defer s.web.stop()
	}
	s.takeoverEnded.Go(s.serveTakeovers)

	s.log.Info("process up", zap.String("version", admin.Version()))
	s.systemd.Ready()
	s.parent.Report(nil)
	go s.systemd.Watch(s.Done(), s.status)
	handleSignals(s, signals, s.log)
	s.announceStop() // The console may have asked for the stop.
	if s.replaced.Load() && !s.stopsNow {
		s.takeoverEnded.Wait() // The new process may still have to be told to start the last clients.
	}
	return nil
}
