package scram

import (
	"crypto/rand"
	"errors"
	"strings"
)

// Client makes one login: First, ReadChallenge, Prove, then Verify.
type Client struct {
	binding    Binding
	nonce      string
	transcript string
	signature  *key // signature is what the server must send. It is nil before Prove.
}

// NewClient begins an exchange. It names no user: PostgreSQL takes the startup packet's.
func NewClient(binding Binding) *Client {
	nonce := rand.Text()
	return &Client{binding: binding, nonce: nonce, transcript: "n=,r=" + nonce}
}

// First returns the client's first message.
func (c *Client) First() []byte { return []byte(c.binding.header() + c.transcript) }

// ReadChallenge reads the server's first message, which says what keys Prove needs.
func (c *Client) ReadChallenge(serverFirst []byte) (Salting, error) {
	values, err := attributes(string(serverFirst), "rsi")
	if err != nil {
		return Salting{}, err
	}
	if added, ours := strings.CutPrefix(values[0], c.nonce); !ours || !validNonce(added) {
		return Salting{}, errors.New("the nonce does not extend ours")
	}
	salting, ok := parseSalting(values[1], values[2])
	if !ok {
		return Salting{}, errors.New("the salt or iteration count is malformed")
	}
	c.nonce = values[0]
	c.transcript += "," + string(serverFirst)
	return salting, nil
}

// Prove returns the client's final message.
func (c *Client) Prove(keys Keys) []byte {
	signed := "c=" + c.binding.attribute(c.binding.header()) + ",r=" + c.nonce
	transcript := c.transcript + "," + signed
	proof := xor(keys.clientKey, sign(keys.storedKey, transcript))
	c.signature = new(sign(keys.serverKey, transcript))
	return []byte(signed + ",p=" + encode(proof[:]))
}

// Verify checks that the server's final message shows that it knows the verifier.
func (c *Client) Verify(serverFinal []byte) error {
	values, err := attributes(string(serverFinal), "v")
	if err != nil {
		return err
	}
	if signature, ok := parseKey(values[0]); !ok || c.signature == nil || !equal(signature, *c.signature) {
		return ErrMismatch
	}
	return nil
}
