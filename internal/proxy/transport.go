package proxy

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"github.com/pires/go-proxyproto"

	"pooler/internal/auth/tlsconfig"
	"pooler/internal/config"
	"pooler/internal/netio"
	"pooler/internal/process/listen"
	"pooler/internal/proto"
)

// readStartup takes what may precede the startup packet: a PROXY header, and requests for encryption.
func (a *arrival) readStartup() (*proto.Startup, error) {
	const tlsHandshakeRecord = 0x16
	if err := a.readProxyHeader(); err != nil {
		return nil, err
	}
	first, err := a.handshake.Reader().Peek(1)
	if err == nil && first[0] == tlsHandshakeRecord {
		err = a.acceptDirectTLS()
	}
	for err == nil {
		var startup *proto.Startup
		startup, err = a.handshake.ReadStartup()
		if err != nil {
			break
		}
		switch {
		case startup.Kind == proto.StartupCancel:
			return startup, nil
		case startup.Kind == proto.StartupLogin:
			return startup, a.checkEncryption()
		case startup.Kind == proto.StartupSSL && a.offersTLS():
			err = a.answer('S')
			if err == nil {
				err = a.acceptTLS()
			}
		default:
			err = a.answer('N')
		}
	}
	return nil, err
}

func (a *arrival) answer(choice byte) error {
	a.handshake.QueueBytes([]byte{choice})
	return a.handshake.Flush()
}

// readProxyHeader never guesses: a listed network must send a header, and no other can.
func (a *arrival) readProxyHeader() error {
	ip := a.origin.ip().WithZone("")
	if !slices.ContainsFunc(a.config.ProxyProtocolNetworks, func(network netip.Prefix) bool { return network.Contains(ip) }) {
		return nil
	}
	if _, err := a.handshake.Reader().Peek(1); err != nil {
		return err
	}
	header, err := proxyproto.Read(a.handshake.Reader())
	if err != nil {
		return proto.Fatalf(proto.ProtocolViolation, "expected a PROXY protocol header: %v", err).
			WithHint("This address is in proxy_protocol_networks.")
	}
	if source, _, ok := header.TCPAddrs(); ok && header.Command.IsProxy() {
		a.origin.remote = source
	}
	return nil
}

func (a *arrival) offersTLS() bool {
	return a.config.clientTLS != nil && a.tls == nil && !a.origin.isUnix()
}

func (a *arrival) acceptDirectTLS() error {
	if !a.offersTLS() {
		return errors.New("the client began TLS, which client_tls_sslmode does not allow here")
	}
	if err := a.acceptTLS(); err != nil {
		return err
	}
	// Without it, this could be another protocol's connection that somebody has redirected.
	if a.tls.NegotiatedProtocol == "" {
		return proto.Fatalf(proto.ProtocolViolation, "received direct SSL connection request without ALPN protocol negotiation extension")
	}
	return nil
}

func (a *arrival) acceptTLS() error {
	conn := tls.Server(netio.NewWire(a.socket, bytes.Clone(a.handshake.Buffered())), a.config.clientTLS.Config)
	a.conn = conn
	a.handshake.Encrypted(conn)
	if err := conn.Handshake(); err != nil {
		return fmt.Errorf("TLS handshake failed: %w", err)
	}
	a.tls = new(conn.ConnectionState())
	a.origin.tls = tlsconfig.Describe(*a.tls)
	return nil
}

func (a *arrival) checkEncryption() error {
	if a.config.ClientTLS.Mode >= config.SSLRequire && a.tls == nil && !a.origin.isUnix() {
		return proto.Fatalf(proto.InvalidAuthorization, "SSL required").WithHint("Connect with sslmode=require or stricter.")
	}
	return nil
}

type keepsAlive interface {
	SetKeepAliveConfig(net.KeepAliveConfig) error
}

func (a *arrival) prepareSocket() error {
	a.handshake = proto.NewHandshake(a.socket)
	a.origin.descriptor = netio.Descriptor(a.socket)
	if err := listen.Tune(a.socket.(syscall.Conn), &a.config.Settings); err != nil {
		return err
	}
	if a.origin.isUnix() {
		peer, _ := netio.PeerOf(a.socket) // only for display
		a.origin.process = peer.PID
	} else if a.config.TCPKeepalive {
		if err := a.socket.(keepsAlive).SetKeepAliveConfig(a.config.KeepAlive()); err != nil {
			return err
		}
	}
	if timeout := a.config.ClientLoginTimeout; timeout > 0 {
		return a.socket.SetDeadline(a.since.Add(timeout))
	}
	return nil
}
