package scram

import (
	"crypto/rand"
	"errors"
	"strconv"
	"strings"
)

// Server checks one client's login: Challenge, then Verify.
type Server struct {
	binding    Binding
	header     string // header is the client's GS2 header, which its final message must repeat.
	nonce      string
	transcript string
}

// NewServer begins an exchange. The binding has an EndPoint only if MechanismPlus was offered.
func NewServer(binding Binding) *Server { return &Server{binding: binding, nonce: rand.Text()} }

// Challenge answers the client's first message. The user name in it is ignored, as in PostgreSQL.
func (s *Server) Challenge(clientFirst []byte, salting Salting) ([]byte, error) {
	message := string(clientFirst)
	header, err := s.binding.readHeader(message)
	if err != nil {
		return nil, err
	}
	bare := message[len(header):]
	values, err := attributes(bare, "nr")
	if err != nil {
		return nil, err
	}
	if !validNonce(values[1]) {
		return nil, errors.New("the nonce is not printable")
	}
	s.header, s.nonce = header, values[1]+s.nonce
	challenge := "r=" + s.nonce + ",s=" + encode([]byte(salting.Salt)) + ",i=" + strconv.Itoa(salting.Iterations)
	s.transcript = bare + "," + challenge
	return []byte(challenge), nil
}

// Verify checks the client's final message, and returns the server's with the client's keys.
// No proof matches the zero Verifier.
func (s *Server) Verify(clientFinal []byte, v Verifier) ([]byte, Keys, error) {
	signed, encodedProof, _ := strings.Cut(string(clientFinal), ",p=")
	values, err := attributes(signed, "cr")
	if err != nil {
		return nil, Keys{}, err
	}
	proof, proofOK := parseKey(encodedProof)
	switch bound := values[0] == s.binding.attribute(s.header); {
	case !bound && s.binding.Chosen:
		return nil, Keys{}, ErrBinding
	case !bound:
		return nil, Keys{}, errors.New("the channel binding differs from the first message's")
	case values[1] != s.nonce:
		return nil, Keys{}, errors.New("the nonce does not match")
	case !proofOK:
		return nil, Keys{}, errors.New("the proof is malformed")
	}
	transcript := s.transcript + "," + signed
	clientKey := xor(proof, sign(v.storedKey, transcript))
	keys, ok := v.WithClientKey(clientKey[:])
	if !ok {
		return nil, Keys{}, ErrMismatch
	}
	signature := sign(v.serverKey, transcript)
	return []byte("v=" + encode(signature[:])), keys, nil
}
