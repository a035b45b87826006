package netio

import "sync"

const (
	smallSize = 2 << 10
	readSize  = 128 << 10
)

var (
	smallBuffers = sync.Pool{New: func() any { return new([smallSize]byte) }}
	readBuffers  = sync.Pool{New: func() any { return new([readSize]byte) }}
)

// getBuffer returns an empty buffer with at least the given capacity.
func getBuffer(size int) []byte {
	switch {
	case size <= smallSize:
		return smallBuffers.Get().(*[smallSize]byte)[:0]
	case size <= readSize:
		return readBuffers.Get().(*[readSize]byte)[:0]
	}
	return make([]byte, 0, size)
}

func putBuffer(buffer []byte) {
	buffer = buffer[:cap(buffer)]
	switch len(buffer) {
	case smallSize:
		smallBuffers.Put((*[smallSize]byte)(buffer))
	case readSize:
		readBuffers.Put((*[readSize]byte)(buffer))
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
		held := s.Bytes()
		grown := append(getBuffer(2*len(held)+len(data)), held...)
		s.Reset()
		s.buffer = grown
	}
	s.buffer = append(s.buffer, data...)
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
