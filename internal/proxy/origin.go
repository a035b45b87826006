package proxy

import (
	"net"
	"net/netip"

	"go.uber.org/zap"

	"pooler/internal/observe/stats"
)

// origin is where a client or an operator has connected from. It does not change after the login.
type origin struct {
	remote, local net.Addr // remote is the address behind a load balancer that tells it
	tls           string   // a description, or empty
	process       int      // its ID, known on a Unix socket
	descriptor    int
}

// ip returns the zero Addr for a Unix socket.
func (o *origin) ip() netip.Addr {
	if tcp, ok := o.remote.(*net.TCPAddr); ok {
		return tcp.AddrPort().Addr().Unmap()
	}
	return netip.Addr{}
}

func (o *origin) isUnix() bool { return !o.ip().IsValid() }

func (o *origin) fields(id uint64, database, user string) []zap.Field {
	return []zap.Field{zap.Uint64("id", id), zap.String("client", addressOf(o.remote)), zap.String("database", database), zap.String("user", user)}
}

func (o *origin) row() stats.Socket {
	return stats.Socket{Remote: o.remote, Local: o.local, TLS: o.tls, RemotePID: o.process, FD: o.descriptor}
}
