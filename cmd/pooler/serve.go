package main

import (
	"cmp"
	"errors"
	"io"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"go.uber.org/zap"

	"pooler/internal/config"
	"pooler/internal/process/daemon"
	"pooler/internal/process/instance"
	"pooler/internal/process/logging"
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

	pooler, unusable := instance.New(cfg)
	// Before any file is made, so that the user can reopen and remove it.
	if err := daemon.SwitchUser(cfg.RunAs); err != nil {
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
		pooler.Log = log
		err = s.run(cfg, pooler, takesOver, signals)
	}
	if err != nil {
		output.Quiet() // the caller tells standard error
		log.Error("cannot start", zap.Error(err))
		return err
	}
	s.relayTLS(signals)
	log.Info("stopped")
	return nil
}

func (c *invocation) start(parent *daemon.Parent, stderr io.Writer) error {
	cfg, err := config.Load(c.source)
	if err != nil {
		return err
	}
	if c.daemon && parent == nil {
		if cfg.PidFile == "" {
			return errors.New("--daemon needs the pidfile setting")
		}
		return daemon.Detach(c.args, c.source.Environ)
	}
	if c.quiet {
		stderr = io.Discard
	}
	return serve(cfg, c.takeOver, parent, stderr)
}
