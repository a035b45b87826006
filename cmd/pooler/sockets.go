package main

import (
	"fmt"
	"net"
	"sync/atomic"

	"go.uber.org/zap"

	"pooler/internal/config"
	"pooler/internal/process/listen"
	"pooler/internal/process/takeover"
)

// sockets are what a process listens on.
type sockets struct {
	listeners []net.Listener
	// takeovers is where a new process comes. It is nil if it could not be opened.
	takeovers *net.UnixListener
	// http is nil without http_addr.
	http     net.Listener
	httpAddr string
	// shared is set if another process has had the sockets too.
	shared atomic.Bool
}

// open takes the sockets from a running pooler, or else binds them. Whatever it has opened is left for close.
func (s *sockets) open(cfg *config.Config, from *takeover.Inheritance, log *zap.Logger) (err error) {
	s.httpAddr = cfg.HTTPAddr
	if from != nil {
		s.shared.Store(true)
		s.listeners, s.takeovers, s.http = from.Clients, from.Takeovers, from.HTTP
		if from.HTTP != nil && from.HTTPAddr != cfg.HTTPAddr {
			listen.Close([]net.Listener{s.http})
			s.http = nil
		}
	}
	// Bound first, so that a taken port stops the start before any client is accepted.
	if cfg.HTTPAddr != "" && s.http == nil {
		s.http, err = net.Listen("tcp", cfg.HTTPAddr)
		if err != nil {
			return fmt.Errorf("http_addr: %w", err)
		}
	}
	if from != nil {
		return listen.Configure(s.listeners, &cfg.Settings)
	}
	s.listeners, err = listen.Open(cfg, log)
	if err != nil {
		return err
	}
	s.takeovers, err = takeover.Listen(&cfg.Settings)
	if err != nil {
		log.Warn("this process cannot be taken over with -R", zap.Error(err))
	}
	return nil
}

func (s *sockets) close(cfg *config.Config, log *zap.Logger) {
	listen.Close(s.all())
	if s.shared.Load() && cfg.UnixSocketDir != "" {
		if err := listen.RemoveStale(&cfg.Settings); err != nil {
			log.Warn("cannot remove the Unix socket", zap.Error(err))
		}
	}
}

func (s *sockets) all() []net.Listener {
	all := append([]net.Listener{}, s.listeners...)
	if s.takeovers != nil {
		all = append(all, s.takeovers)
	}
	if s.http != nil {
		all = append(all, s.http)
	}
	return all
}
