package proxy

import (
	"context"
	"errors"
	"net"
	"os"
	"time"

	"go.uber.org/zap"
)

func (p *Proxy) accept(listener net.Listener) {
	// A failure is usually a lack of descriptors, which passes when other connections close.
	const pause = 100 * time.Millisecond
	failing := false
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			p.receive(conn)
		case errors.Is(err, net.ErrClosed), errors.Is(err, os.ErrDeadlineExceeded):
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

func (p *Proxy) startAccepting() {
	for _, listener := range p.listeners {
		setDeadline(listener, time.Time{})
		p.accepting.Go(func() { p.accept(listener) })
	}
}

// pauseAccepting leaves new connections to another process that has the same listeners.
func (p *Proxy) pauseAccepting() (resume func()) {
	for _, listener := range p.listeners {
		setDeadline(listener, time.Now())
	}
	p.accepting.Wait()
	return p.startAccepting
}

func setDeadline(listener net.Listener, at time.Time) {
	_ = listener.(interface{ SetDeadline(time.Time) error }).SetDeadline(at) // fails only when closed already
}

// receive takes a connection from a listener.
func (p *Proxy) receive(socket net.Conn) {
	a := &arrival{proxy: p, config: p.config(), socket: socket, conn: socket}
	a.origin = origin{remote: socket.RemoteAddr(), local: socket.LocalAddr()}
	a.ctx, a.stop = context.WithCancelCause(context.Background())
	limit := a.config.MaxPendingLogins
	if a.origin.isUnix() {
		limit = 0 // an operator's way in during a storm
	}
	p.lobby.enter(a, limit)
	p.arrivals.Add(1)
	go a.run()
}
