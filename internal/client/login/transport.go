package login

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
func (c *Conn) readStartup() (*proto.Startup, error) {
	const tlsHandshakeRecord = 0x16
	if err := c.readProxyHeader(); err != nil {
		return nil, err
	}
	first, err := c.Handshake.Reader().Peek(1)
	if err == nil && first[0] == tlsHandshakeRecord {
		err = c.acceptDirectTLS()
	}
	for err == nil {
		var startup *proto.Startup
		startup, err = c.Handshake.ReadStartup()
		if err != nil {
			break
		}
		switch {
		case startup.Kind == proto.StartupCancel:
			return startup, nil
		case startup.Kind == proto.StartupLogin:
			return startup, c.checkEncryption()
		case startup.Kind == proto.StartupSSL && c.offersTLS():
			err = c.answer('S')
			if err == nil {
				err = c.acceptTLS()
			}
		default:
			err = c.answer('N')
		}
	}
	return nil, err
}

func (c *Conn) answer(choice byte) error {
	c.Handshake.QueueBytes([]byte{choice})
	return c.Handshake.Flush()
}

// readProxyHeader never guesses: a listed network must send a header, and no other can.
func (c *Conn) readProxyHeader() error {
	ip := c.Origin.IP().WithZone("")
	if !slices.ContainsFunc(c.Config.ProxyProtocolNetworks, func(network netip.Prefix) bool { return network.Contains(ip) }) {
		return nil
	}
	if _, err := c.Handshake.Reader().Peek(1); err != nil {
		return err
	}
	header, err := proxyproto.Read(c.Handshake.Reader())
	if err != nil {
		return proto.Fatalf(proto.ProtocolViolation, "expected a PROXY protocol header: %v", err).
			WithHint("This address is in proxy_protocol_networks.")
	}
	if source, _, ok := header.TCPAddrs(); ok && header.Command.IsProxy() {
		c.Origin.Remote = source
	}
	return nil
}

func (c *Conn) offersTLS() bool {
	return c.Config.TLSListener != nil && c.tls == nil && !c.Origin.IsUnix()
}

func (c *Conn) acceptDirectTLS() error {
	if !c.offersTLS() {
		return errors.New("the client began TLS, which client_tls_sslmode does not allow here")
	}
	if err := c.acceptTLS(); err != nil {
		return err
	}
	// Without it, this could be another protocol's connection that somebody has redirected.
	if c.tls.NegotiatedProtocol == "" {
		return proto.Fatalf(proto.ProtocolViolation, "received direct SSL connection request without ALPN protocol negotiation extension")
	}
	return nil
}

func (c *Conn) acceptTLS() error {
	conn := tls.Server(netio.NewWire(c.socket, bytes.Clone(c.Handshake.Buffered())), c.Config.TLSListener.Config)
	c.Net = conn
	c.Handshake.Encrypted(conn)
	if err := conn.Handshake(); err != nil {
		return fmt.Errorf("TLS handshake failed: %w", err)
	}
	c.tls = new(conn.ConnectionState())
	c.Origin.TLS = tlsconfig.Describe(*c.tls)
	return nil
}

func (c *Conn) checkEncryption() error {
	if c.Config.ClientTLS.Mode >= config.SSLRequire && c.tls == nil && !c.Origin.IsUnix() {
		return proto.Fatalf(proto.InvalidAuthorization, "SSL required").WithHint("Connect with sslmode=require or stricter.")
	}
	return nil
}

type keepsAlive interface {
	SetKeepAliveConfig(net.KeepAliveConfig) error
}

func (c *Conn) prepareSocket() error {
	c.Handshake = proto.NewHandshake(c.socket)
	c.Origin.Descriptor = netio.Descriptor(c.socket)
	if err := listen.Tune(c.socket.(syscall.Conn), &c.Config.Settings); err != nil {
		return err
	}
	if c.Origin.IsUnix() {
		peer, _ := netio.PeerOf(c.socket) // It is only for display.
		c.Origin.PID = peer.PID
	} else if c.Config.TCPKeepalive {
		if err := c.socket.(keepsAlive).SetKeepAliveConfig(c.Config.KeepAlive()); err != nil {
			return err
		}
	}
	if timeout := c.Config.ClientLoginTimeout; timeout > 0 {
		return c.socket.SetDeadline(c.Since.Add(timeout))
	}
	return nil
}
