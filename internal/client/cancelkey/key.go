// Package cancelkey gives out the keys of cancel requests, and finds the connection or the peer that a key belongs to.
// Keys are the pooler's own, and random. Any goroutine may use a Table or Peers.
//
// A backend stays with its client until a cancel request has landed, so the request cannot hit the next client's query.
// A server ignores one that comes before it has read the query, so the relay repeats it for up to 1.5 s if the query has
// only just left the queue. If it hits a statement of ours that precedes the client's request, that request fails with
// 57014. One of ours that follows the transaction is sent again.
//
// Drivers call pg_cancel_backend with the process ID from the login, which no server knows. The pooler answers a lone
// call itself. For any other, the server works out the argument and warns that it has no such process. The relay holds
// the reply there, signals the client, drops the warning and corrects the row.
package cancelkey

import (
	"crypto/rand"
	"encoding/binary"

	"github.com/jackc/pgx/v5/pgproto3"
)

// hopsMask, in the fourth byte of a secret, counts how often peers may still forward the key. This and the peer's place
// in the process ID are as in PgBouncer, so that both can be peers of each other.
const hopsMask = 3

// Key is what a connection is told at login.
type Key struct {
	PID uint32
	// Secret has at least 4 bytes.
	Secret []byte
}

func newSecret(minorVersion, peerID int) []byte {
	size := 4
	if minorVersion >= 2 {
		size = 32
	}
	secret := make([]byte, size)
	rand.Read(secret)
	if peerID > 0 {
		secret[3] |= hopsMask
	}
	return secret
}

// index takes in the secret because a peer that has run out of process IDs gives one to two connections.
func (k Key) index() uint64 { return uint64(k.PID)<<32 | uint64(binary.BigEndian.Uint32(k.Secret)) }

func (k Key) peerID() int { return int(k.PID>>16&0xff | k.PID&0xff00) }

// Message tells a client the key.
func (k Key) Message() *pgproto3.BackendKeyData {
	return &pgproto3.BackendKeyData{ProcessID: k.PID, SecretKey: k.Secret}
}

// Append adds the key as it stands in a cancel request.
func (k Key) Append(buffer []byte) []byte {
	return append(binary.BigEndian.AppendUint32(buffer, k.PID), k.Secret...)
}
