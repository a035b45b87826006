package proxy

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"go.uber.org/zap"

	"pooler/internal/config"
)

// listen opens every listener or none.
func listen(cfg *config.Config) (listeners []net.Listener, err error) {
	defer func() {
		if err != nil {
			closeAll(listeners)
		}
	}()
	// Keepalive is set for each client, since a reload can change it.
	options := net.ListenConfig{KeepAlive: -1}
	options.SetMultipathTCP(false)
	port := strconv.Itoa(cfg.ListenPort)
	for _, host := range cfg.ListenAddr {
		if host == "*" {
			host = ""
		}
		listener, err := options.Listen(context.Background(), tcpNetwork(host), net.JoinHostPort(host, port))
		if err != nil {
			return listeners, fmt.Errorf("listen_addr: %w", err)
		}
		listeners = append(listeners, listener)
	}
	if cfg.UnixSocketDir != "" {
		listener, err := listenUnix(cfg.UnixSocketDir+"/.s.PGSQL."+port, cfg.UnixSocketMode)
		if err != nil {
			return listeners, fmt.Errorf("unix_socket_dir: %w", err)
		}
		listeners = append(listeners, listener)
	}
	for _, listener := range listeners {
		if err := setBacklog(listener, cfg.ListenBacklog); err != nil {
			return listeners, fmt.Errorf("listen_backlog: %w", err)
		}
	}
	return listeners, nil
}

// tcpNetwork keeps 0.0.0.0 and :: to their own families, so that both can be listed.
func tcpNetwork(host string) string {
	switch host {
	case "0.0.0.0":
		return "tcp4"
	case "::":
		return "tcp6"
	}
	return "tcp"
}

func listenUnix(path string, mode fs.FileMode) (net.Listener, error) {
	if strings.HasPrefix(path, "@") {
		return net.Listen("unix", path)
	}
	// A socket that refuses connections was left by a process that died.
	if conn, err := net.Dial("unix", path); err == nil {
		_ = conn.Close() // it is in use, which Listen reports
	} else if info, _ := os.Lstat(path); errors.Is(err, syscall.ECONNREFUSED) && info != nil && info.Mode().Type() == fs.ModeSocket {
		if err := os.Remove(path); err != nil {
			return nil, err
		}
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, mode); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// setBacklog listens again, since package net offers no choice of backlog.
func setBacklog(listener net.Listener, backlog int) error {
	raw, err := listener.(syscall.Conn).SyscallConn()
	if err != nil {
		return err
	}
	var failure error
	err = raw.Control(func(fd uintptr) { failure = syscall.Listen(int(fd), backlog) })
	return errors.Join(err, failure)
}

func closeAll(listeners []net.Listener) {
	for _, listener := range listeners {
		_ = listener.Close() // it takes no more connections either way
	}
}

func (p *Proxy) accept(listener net.Listener) {
	// A failure is usually a lack of descriptors, which passes when other connections close.
	const pause = 100 * time.Millisecond
	failing := false
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			p.receive(conn)
		case errors.Is(err, net.ErrClosed):
			return
		default:
			if !failing {
				p.log.Error("cannot accept connections", zap.Error(err))
			}
			time.Sleep(pause)
		}
		failing = err != nil
	}
}
