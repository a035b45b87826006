package scram

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
)

// Server checks one client's login: Challenge, then Verify.
type Server struct {
	header     string // the client's stand on channel binding, which it must repeat under its proof
	nonce      string
	transcript string
}

// NewServer begins an exchange.
func NewServer() *Server { return &Server{nonce: rand.Text()} }

// Challenge answers the client's first message. The user name in it is ignored, as in PostgreSQL.
func (s *Server) Challenge(clientFirst []byte, salting Salting) ([]byte, error) {
	message := string(clientFirst)
	if !strings.HasPrefix(message, "n,,") && !strings.HasPrefix(message, "y,,") {
		return nil, errors.New("expected a header with neither channel binding nor an authorization identity")
	}
	header, bare := message[:3], message[3:]
	values, err := attributes(bare, "nr")
	if err != nil {
		return nil, err
	}
	if !validNonce(values[1]) {
		return nil, errors.New("the nonce is not printable")
	}
	s.header, s.nonce = header, values[1]+s.nonce
	challenge := fmt.Sprintf("r=%s,s=%s,i=%d", s.nonce, encode([]byte(salting.Salt)), salting.Iterations)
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
	switch {
	case values[0] != encode([]byte(s.header)):
		return nil, Keys{}, errors.New("the channel binding differs from the first message's")
	case values[1] != s.nonce:
		return nil, Keys{}, errors.New("the nonce does not match")
	case !proofOK:
		return nil, Keys{}, errors.New("the proof is malformed")
	}
	transcript := s.transcript + "," + signed
	clientKey := xor(proof, sign(v.storedKey, transcript))
	if !equal(sha256.Sum256(clientKey[:]), v.storedKey) {
		return nil, Keys{}, ErrMismatch
	}
	signature := sign(v.serverKey, transcript)
	return []byte("v=" + encode(signature[:])), Keys{v, clientKey}, nil
}
