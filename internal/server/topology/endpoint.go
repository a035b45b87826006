package topology

import (
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// Endpoint is one place where a server listens.
type Endpoint struct {
	Host string // Host is as configured: a name, an address or a Unix socket directory.
	Port int
	Addr netip.Addr // Addr is not valid for a Unix socket, or a name that is still to be looked up.
}

// String gives the address for a log.
func (e Endpoint) String() string {
	port := strconv.Itoa(e.Port)
	switch {
	case e.isLocal():
		return "unix:" + port
	case e.Addr.IsValid():
		return net.JoinHostPort(e.Addr.String(), port)
	}
	return net.JoinHostPort(e.Host, port)
}

func (e Endpoint) isLocal() bool {
	return strings.HasPrefix(e.Host, "/") || strings.HasPrefix(e.Host, "@")
}

func (e Endpoint) needsLookup() bool { return !e.Addr.IsValid() && !e.isLocal() }
