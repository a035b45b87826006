package login

import (
	"net"
	"net/netip"

	"go.uber.org/zap"

	"pooler/internal/observe/stats"
	"pooler/internal/process/logging"
)

// Origin is where a connection comes from. It does not change after the login.
type Origin struct {
	// Remote is the address behind a load balancer, if that tells it.
	Remote, Local net.Addr
	// TLS describes the encryption, or is empty.
	TLS string
	// PID is the peer's process, which is known on a Unix socket.
	PID        int
	Descriptor int
}

// IP returns the zero Addr for a Unix socket.
func (o *Origin) IP() netip.Addr {
	if tcp, ok := o.Remote.(*net.TCPAddr); ok {
		return tcp.AddrPort().Addr().Unmap()
	}
	return netip.Addr{}
}

// IsUnix reports whether the connection is on a Unix socket.
func (o *Origin) IsUnix() bool { return !o.IP().IsValid() }

// Fields names the connection in the log.
func (o *Origin) Fields(id uint64, database, user string) []zap.Field {
	return []zap.Field{zap.Uint64("id", id), zap.String("client", logging.Address(o.Remote)), zap.String("database", database), zap.String("user", user)}
}

// Row begins the connection's row in SHOW CLIENTS.
func (o *Origin) Row(id uint64, database, user string) stats.Socket {
	return stats.Socket{
		ID: id, Database: database, User: user, State: stats.StateIdle,
		Remote: o.Remote, Local: o.Local, TLS: o.TLS, RemotePID: o.PID, FD: o.Descriptor,
	}
}
