package listen

import (
	"errors"
	"fmt"
	"net"
	"syscall"

	"github.com/coreos/go-systemd/v22/activation"
	"go.uber.org/zap"

	"pooler/internal/config"
)

// Open returns the sockets that systemd passed or, if there are none, opens those that cfg names.
func Open(cfg *config.Config, log *zap.Logger) ([]net.Listener, error) {
	listeners, err := inherit()
	if len(listeners) > 0 {
		log.Info("using the sockets that systemd passed, in place of listen_addr and unix_socket_dir")
	} else if err == nil {
		listeners, err = bind(&cfg.Settings, log)
	}
	if err == nil {
		err = Configure(listeners, &cfg.Settings)
	}
	if err != nil {
		Close(listeners)
		return nil, err
	}
	return listeners, nil
}

// Close closes every listener.
func Close(listeners []net.Listener) {
	for _, listener := range listeners {
		_ = listener.Close() // it takes no more connections either way
	}
}

// inherit wraps the sockets that systemd passed. After an error it still returns those made, for the caller to close.
func inherit() (listeners []net.Listener, err error) {
	for _, file := range activation.Files(true) {
		listener, err := net.FileListener(file)
		if err := errors.Join(err, file.Close()); err != nil {
			return listeners, fmt.Errorf("socket passed by systemd: %w", err)
		}
		listeners = append(listeners, listener)
	}
	return listeners, nil
}

// bind opens the configured sockets. After an error it still returns those made, for the caller to close.
func bind(s *config.Settings, log *zap.Logger) ([]net.Listener, error) {
	listeners, err := listenTCP(s, log)
	if err != nil {
		return listeners, fmt.Errorf("listen_addr: %w", err)
	}
	if s.UnixSocketDir != "" {
		listener, err := listenUnix(s)
		if err != nil {
			return listeners, err
		}
		listeners = append(listeners, listener)
	}
	if len(listeners) == 0 {
		return nil, errors.New("nowhere to listen: listen_addr and unix_socket_dir are both empty")
	}
	for _, listener := range listeners {
		// Listening again is the only way to choose the backlog of package net's socket.
		err := control(listener.(syscall.Conn), func(fd int) error { return syscall.Listen(fd, s.ListenBacklog) })
		if err != nil {
			return listeners, fmt.Errorf("listen_backlog: %w", err)
		}
		// Its connections inherit the sizes in time for their handshakes.
		if err := Tune(listener.(syscall.Conn), &config.Settings{TCPSocketBuffer: s.TCPSocketBuffer}); err != nil {
			return listeners, err
		}
	}
	return listeners, nil
}
