package netio

import (
	"math/bits"
	"sync"
	"unsafe"
)

const (
	smallSize = 2 << 10
	readSize  = 128 << 10
)

// buffers has the first bytes of unused buffers, for each power of two from smallSize to readSize.
var buffers [7]sync.Pool

func sizeClass(size int) int { return bits.Len(uint(max(size, 1)-1) / smallSize) }

// getBuffer returns an empty buffer with at least the given capacity.
func getBuffer(size int) []byte {
	if size > readSize {
		return make([]byte, 0, size)
	}
	class := sizeClass(size)
	if first, ok := buffers[class].Get().(*byte); ok {
		return unsafe.Slice(first, smallSize<<class)[:0]
	}
	return make([]byte, 0, smallSize<<class)
}

// putBuffer takes back what getBuffer has returned. A pointer goes into the pool, because a slice would be allocated.
func putBuffer(buffer []byte) {
	if cap(buffer) <= readSize {
		buffers[sizeClass(cap(buffer))].Put(unsafe.SliceData(buffer))
	}
}

// Spool holds bytes that cannot be used yet. An empty one holds no memory.
type Spool struct {
	buffer []byte
	start  int
}

// Len counts the bytes held.
func (s *Spool) Len() int { return len(s.buffer) - s.start }

// Bytes returns the bytes held. They are valid until the Spool changes.
func (s *Spool) Bytes() []byte { return s.buffer[s.start:] }

// Append adds a copy of data.
func (s *Spool) Append(data []byte) {
	if len(s.buffer)+len(data) > cap(s.buffer) {
		s.grow(2*s.Len() + len(data))
	}
	s.buffer = append(s.buffer, data...)
}

func (s *Spool) grow(size int) {
	grown := append(getBuffer(size), s.Bytes()...)
	s.Reset()
	s.buffer = grown
}

// Expect makes room for a large message at once, since doubling would take several times its size. It waits until enough
// has come to show that the size is no empty claim.
func (s *Spool) Expect(size int) {
	const shown = 32
	// The read that completes the message may bring more.
	if room := size + 2*readSize; s.Len() >= size/shown && cap(s.buffer)-s.start < room && size > s.Len() {
		s.grow(room)
	}
}

// Join returns the bytes held followed by data, with no copy if none are held. Call Keep after using them.
func (s *Spool) Join(data []byte) []byte {
	if s.Len() == 0 {
		return data
	}
	s.Append(data)
	return s.Bytes()
}

// Keep holds rest, the unused end of what Join returned, and drops the remainder.
func (s *Spool) Keep(rest []byte) {
	switch {
	case len(rest) == 0:
		s.Reset()
	case s.Len() == 0:
		s.Append(rest)
	default:
		s.start = len(s.buffer) - len(rest)
	}
}

// Reset drops the bytes held.
func (s *Spool) Reset() {
	if s.buffer != nil {
		putBuffer(s.buffer)
		*s = Spool{}
	}
}
