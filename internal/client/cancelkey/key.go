// Package cancelkey gives out the keys of cancel requests, and finds the connection or the peer that a key belongs to.
// Keys are the pooler's own, and random. Any goroutine may use a Table or Peers.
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

func random(minorVersion, peerID int) Key {
	size := 4
	if minorVersion >= 2 {
		size = 32
	}
	var pid [4]byte
	secret := make([]byte, size)
	rand.Read(pid[:])
	rand.Read(secret)
	if peerID > 0 {
		binary.LittleEndian.PutUint16(pid[1:], uint16(peerID))
		secret[3] |= hopsMask
	}
	pid[0] &= 0x7f // Some programs refuse a negative process ID.
	return Key{binary.BigEndian.Uint32(pid[:]), secret}
}

// index takes in the secret because, with peers, the process ID has too few free bits to be unique.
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
