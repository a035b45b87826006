package listen

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"pooler/internal/config"
)

// listenTCP skips an address that the machine does not have, such as ::1 without IPv6, unless it has none of them.
func listenTCP(s *config.Settings, log *zap.Logger) (listeners []net.Listener, err error) {
	addresses, err := resolve(s.ListenAddr)
	if err != nil {
		return nil, err
	}
	// Keepalive is set for each client, since a reload can change it.
	options := net.ListenConfig{KeepAlive: -1}
	options.SetMultipathTCP(false)
	if s.SoReuseport {
		options.Control = func(_, _ string, raw syscall.RawConn) error {
			return controlRaw(raw, func(fd int) error { return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) })
		}
	}
	var absent []error
	for _, address := range addresses {
		// One socket for each family, as PgBouncer has, or the two could not share a port evenly.
		network := "tcp6"
		if address.Is4() {
			network = "tcp4"
		}
		listener, err := options.Listen(context.Background(), network, netip.AddrPortFrom(address, uint16(s.ListenPort)).String())
		switch {
		case err == nil:
			listeners = append(listeners, listener)
		case errors.Is(err, unix.EADDRNOTAVAIL), errors.Is(err, unix.EAFNOSUPPORT):
			absent = append(absent, err)
		default:
			return listeners, err
		}
	}
	if len(listeners) == 0 {
		return nil, errors.Join(absent...)
	}
	for _, err := range absent {
		log.Warn("cannot listen on an address", zap.Error(err))
	}
	return listeners, nil
}

// resolve lists every address of every host once, less those that a wildcard covers.
func resolve(hosts []string) ([]netip.Addr, error) {
	any4, any6 := netip.IPv4Unspecified(), netip.IPv6Unspecified()
	var all []netip.Addr
	for _, host := range hosts {
		if host == "*" {
			all = append(all, any4, any6)
			continue
		}
		found, err := net.DefaultResolver.LookupNetIP(context.Background(), "ip", host)
		if err != nil {
			return nil, err
		}
		for _, address := range found {
			all = append(all, address.Unmap())
		}
	}
	var distinct []netip.Addr
	for _, address := range all {
		if address.Is4() && slices.Contains(all, any4) {
			address = any4
		} else if address.Is6() && slices.Contains(all, any6) {
			address = any6
		}
		if !slices.Contains(distinct, address) {
			distinct = append(distinct, address)
		}
	}
	return distinct, nil
}
