package proto

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"

	"github.com/jackc/pgx/v5/pgproto3"
)

// handshakeReadAhead fits a usual startup packet or SCRAM message, so each costs one read.
const handshakeReadAhead = 512

// Handshake reads and writes whole messages, blocking, for logins and the console.
// One goroutine owns it. Errors that the peer should be told are *Error; others are the stream's.
type Handshake struct {
	in     io.Reader
	out    io.Writer
	queued []byte
	header [HeaderSize]byte

	askedSSL, askedGSS bool
}

// NewHandshake reads a little ahead: whoever takes rw over must begin with Buffered.
func NewHandshake(rw io.ReadWriter) *Handshake {
	return &Handshake{in: bufio.NewReaderSize(rw, handshakeReadAhead), out: rw}
}

// NewExactHandshake spends two reads on each message and leaves all that follows it in rw.
func NewExactHandshake(rw io.ReadWriter) *Handshake {
	return &Handshake{in: rw, out: rw}
}

// Read returns the next message, whose body the caller may keep. A body of more than limit bytes
// is refused unread, with its kind. The error is io.EOF only if the peer left between messages.
func (h *Handshake) Read(limit int) (kind byte, body []byte, err error) {
	if _, err := io.ReadFull(h.in, h.header[:]); err != nil {
		return 0, nil, err
	}
	kind = h.header[0]
	size := int64(binary.BigEndian.Uint32(h.header[1:])) - 4
	if size < 0 || size > int64(limit) {
		return kind, nil, Fatalf(ProtocolViolation, "invalid message length")
	}
	body, err = h.readBody(int(size))
	return kind, body, err
}

func (h *Handshake) readBody(size int) ([]byte, error) {
	body := make([]byte, size)
	if _, err := io.ReadFull(h.in, body); errors.Is(err, io.EOF) {
		return nil, io.ErrUnexpectedEOF
	} else if err != nil {
		return nil, err
	}
	return body, nil
}

// Buffered returns the bytes read ahead and not consumed. They are valid until the next read.
func (h *Handshake) Buffered() []byte {
	ahead, ok := h.in.(*bufio.Reader)
	if !ok {
		return nil
	}
	buffered, _ := ahead.Peek(ahead.Buffered()) // Peeking at buffered bytes cannot fail.
	return buffered
}

// Reader returns the buffered stream, for reading what precedes the startup packet. It needs a Handshake from NewHandshake.
func (h *Handshake) Reader() *bufio.Reader { return h.in.(*bufio.Reader) }

// Encrypted switches a Handshake from NewHandshake to its encrypted stream, and drops what was read ahead.
func (h *Handshake) Encrypted(rw io.ReadWriter) {
	h.Reader().Reset(rw)
	h.out = rw
}

// Queue adds messages to the next Flush.
func (h *Handshake) Queue(messages ...pgproto3.Message) {
	h.queued = Append(h.queued, messages...)
}

// QueueBytes adds a copy of encoded messages to the next Flush.
func (h *Handshake) QueueBytes(encoded []byte) {
	h.queued = append(h.queued, encoded...)
}

// Flush sends what is queued in one write.
func (h *Handshake) Flush() error {
	if len(h.queued) == 0 {
		return nil
	}
	_, err := h.out.Write(h.queued)
	h.queued = h.queued[:0]
	return err
}

// Unsent returns what is queued, for whoever takes the stream over.
func (h *Handshake) Unsent() []byte { return h.queued }
