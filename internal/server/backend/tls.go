package backend

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/auth/tlsconfig"
	"pooler/internal/config"
	"pooler/internal/netio"
	"pooler/internal/proto"
)

// tlsUse says whether one attempt to connect uses TLS.
type tlsUse int

const (
	never tlsUse = iota
	ifOffered
	always
)

// plan gives an sslmode's attempts. They are the same if it has only one.
func (t Target) plan() (first, second tlsUse) {
	switch settings := t.TLS.Settings(); {
	case settings.Mode == config.SSLDisable, t.isLocal():
		return never, never
	case settings.Mode >= config.SSLRequire, settings.ChannelBinding == config.BindingRequire:
		return always, always
	case settings.Mode == config.SSLAllow:
		return never, always
	}
	return ifOffered, never
}

// A tlsModeError is a failure that may be due to using TLS, or to not using it: a failed handshake, or pg_hba.conf.
// A wrong password is none, though libpq retries it: that would send the password again, unencrypted.
type tlsModeError struct{ error }

func (b tlsModeError) Unwrap() error { return b.error }

func isTLSModeError(err error) bool {
	_, ok := errors.AsType[tlsModeError](err)
	return ok
}

// A handshakeError is the kind of tlsModeError that nobody has chosen, unlike a rule of pg_hba.conf.
type handshakeError struct{ error }

func (h handshakeError) Unwrap() error { return h.error }

func isHandshakeError(err error) bool {
	_, ok := errors.AsType[handshakeError](err)
	return ok
}

// worthRetrying is false if the server declined TLS, so that the attempt was in plain text already.
func (c *Conn) worthRetrying(err error, use tlsUse) bool {
	declined := use == ifOffered && c.Net == c.socket
	return isTLSModeError(err) && !declined
}

// encryption is what it takes to begin TLS with one server.
type encryption struct {
	dialer *tlsconfig.Dialer
	host   string
	pace   func()
}

// start returns the stream to talk on, which is socket itself without TLS.
func (e encryption) start(ctx context.Context, socket net.Conn, use tlsUse) (net.Conn, error) {
	if use == never {
		return socket, nil
	}
	direct := e.dialer.Settings().Negotiation == config.NegotiateDirect
	if !direct {
		offered, err := requestTLS(socket)
		if err != nil {
			return nil, err
		}
		traceOf(ctx).Answered()
		switch {
		case !offered && use == ifOffered:
			return socket, nil
		case !offered:
			return nil, tlsModeError{proto.Fatalf(proto.InvalidAuthorization, "the server does not offer TLS, but TLS is required").
				WithHint("Turn ssl on in the server, or change server_tls_sslmode and server_tls_channel_binding.")}
		}
	}
	if e.pace != nil {
		e.pace()
	}
	stream := tls.Client(netio.NewWire(socket, nil), e.dialer.Config(e.host))
	switch err := stream.Handshake(); {
	case err != nil && direct && isDisconnect(err):
		return nil, fmt.Errorf("direct TLS, which needs PostgreSQL 17 or later with ssl on: %w", err)
	case err != nil:
		return nil, handshakeFailure(err)
	case direct && stream.ConnectionState().NegotiatedProtocol != tlsconfig.ALPN:
		// Without it, this may be any service that holds a valid certificate.
		return nil, proto.Fatalf(proto.ProtocolViolation, "the server accepted direct TLS without agreeing on the ALPN protocol %q", tlsconfig.ALPN)
	}
	traceOf(ctx).Answered()
	return stream, nil
}

func requestTLS(socket net.Conn) (offered bool, err error) {
	if _, err := socket.Write(proto.Append(nil, &pgproto3.SSLRequest{})); err != nil {
		return false, err
	}
	var answer [2]byte // There is room for one byte too many. Any that come later fail the handshake.
	n, err := io.ReadAtLeast(socket, answer[:], 1)
	switch {
	case err != nil:
		return false, err
	case answer[0] == 'E': // Its text is not passed on, because anyone on the path could have written it.
		return false, cannotFork()
	case answer[0] != 'S' && answer[0] != 'N':
		return false, notPostgreSQL()
	case n > 1:
		return false, proto.Fatalf(proto.ProtocolViolation, "received unencrypted data after the server's answer to the TLS request")
	}
	return answer[0] == 'S', nil
}

// handshakeFailure is permanent, unless the connection was cut.
func handshakeFailure(err error) error {
	if isDisconnect(err) {
		return tlsModeError{handshakeError{fmt.Errorf("TLS handshake: %w", err)}}
	}
	refusal := proto.Fatalf(proto.InvalidAuthorization, "TLS with the server failed: %v", err).
		WithHint("Check the server_tls settings against the server's.")
	return tlsModeError{handshakeError{refusal}}
}

func isDisconnect(err error) bool {
	_, isNetwork := errors.AsType[*net.OpError](err)
	return isNetwork && !isAlert(err) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// isAlert recognises how crypto/tls reports an alert, received or sent.
func isAlert(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && (op.Op == "remote error" || op.Op == "local error")
}
