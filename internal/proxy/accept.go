package proxy

import (
	"errors"
	"net"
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
