package proxy

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/binary"

	"github.com/jackc/pgx/v5/pgproto3"
)

// hopsMask, in a key's fourth byte, counts how often peers may still forward it. This and the peer's place in the
// process ID are as in PgBouncer, so that both can be peers of each other.
const hopsMask = 3

// cancelKey is what a connection is told at login.
type cancelKey struct {
	pid    uint32
	secret []byte // at least 4 bytes
}

func randomKey(minor, peerID int) cancelKey {
	size := 4
	if minor >= 2 {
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
	pid[0] &= 0x7f // some programs refuse a negative one
	return cancelKey{binary.BigEndian.Uint32(pid[:]), secret}
}

// index takes in the secret because, with peers, the process ID has too few free bits to be unique.
func (k cancelKey) index() uint64 {
	return uint64(k.pid)<<32 | uint64(binary.BigEndian.Uint32(k.secret))
}

func (k cancelKey) peerID() int { return int(k.pid>>16&0xff | k.pid&0xff00) }

func (k cancelKey) equal(other cancelKey) bool {
	return k.pid == other.pid && subtle.ConstantTimeCompare(k.secret, other.secret) == 1
}

func (k cancelKey) message() *pgproto3.BackendKeyData {
	return &pgproto3.BackendKeyData{ProcessID: k.pid, SecretKey: k.secret}
}

// newKey returns one that is not in use. The caller holds p.mu.
func (p *Proxy) newKey(minor int) cancelKey {
	for {
		key := randomKey(minor, p.config().PeerID)
		if key.pid != 0 && p.clients[key.index()] == nil && p.guests[key.index()] == nil {
			return key
		}
	}
}

func (k cancelKey) appendTo(buffer []byte) []byte {
	return append(binary.BigEndian.AppendUint32(buffer, k.pid), k.secret...)
}
