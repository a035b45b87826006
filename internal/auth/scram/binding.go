package scram

import (
	"errors"
	"strings"
)

// MechanismPlus is the SASL name of SCRAM with channel binding.
const MechanismPlus = Mechanism + "-PLUS"

// These are the GS2 headers, with which a client says whether it uses channel binding.
const (
	headerUnable    = "n,,"
	headerUnoffered = "y,," // The client could bind, but saw no offer.
	headerBound     = "p=tls-server-end-point,,"
)

// These errors may mean a man in the middle.
var (
	ErrDowngrade = errors.New("the client supports channel binding but thinks that the server does not")
	ErrBinding   = errors.New("the client saw another TLS certificate than ours")
)

// Binding ties an exchange to a TLS connection. The zero value is an exchange that cannot be tied.
type Binding struct {
	EndPoint []byte // EndPoint is the hash of the server's certificate (RFC 5929).
	Chosen   bool   // Chosen means that the client chose MechanismPlus.
}

// header returns the GS2 header that a client sends.
func (b Binding) header() string {
	switch {
	case b.Chosen:
		return headerBound
	case b.EndPoint != nil:
		return headerUnoffered
	}
	return headerUnable
}

// readHeader returns the header that begins a client's first message, if it fits the mechanism.
func (b Binding) readHeader(message string) (string, error) {
	switch {
	case b.Chosen && strings.HasPrefix(message, headerBound):
		return headerBound, nil
	case b.Chosen:
		return "", errors.New("expected a header with tls-server-end-point and no authorization identity")
	case strings.HasPrefix(message, headerUnable):
		return headerUnable, nil
	case !strings.HasPrefix(message, headerUnoffered):
		return "", errors.New("expected a header with neither channel binding nor an authorization identity")
	case b.EndPoint != nil:
		return "", ErrDowngrade
	}
	return headerUnoffered, nil
}

// attribute is what the client signs to show its header and its view of the connection.
func (b Binding) attribute(header string) string {
	if b.Chosen {
		header += string(b.EndPoint)
	}
	return encode([]byte(header))
}
