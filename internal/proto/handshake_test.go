package proto

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

// scriptedPeer has sent all its input already, and counts the calls that would be system calls.
type scriptedPeer struct {
	input  []byte
	reads  int
	writes [][]byte
}

func (p *scriptedPeer) Read(dst []byte) (int, error) {
	if len(p.input) == 0 {
		return 0, io.EOF
	}
	n := copy(dst, p.input)
	p.input, p.reads = p.input[n:], p.reads+1
	return n, nil
}

func (p *scriptedPeer) Write(src []byte) (int, error) {
	p.writes = append(p.writes, bytes.Clone(src))
	return len(src), nil
}

func TestHandshakeLosesNothingThatFollowsAMessage(t *testing.T) {
	const input, rest = "p\x00\x00\x00\x06hiQ\x00\x00", "Q\x00\x00"
	peer := &scriptedPeer{input: []byte(input)}
	h := NewHandshake(peer)
	kind, body, err := h.Read(2)
	if err != nil || kind != 'p' || string(body) != "hi" || string(h.Buffered()) != rest || peer.reads != 1 {
		t.Errorf("got %c %q, %v, then %q, in %d reads", kind, body, err, h.Buffered(), peer.reads)
	}

	peer = &scriptedPeer{input: []byte(input)}
	h = NewExactHandshake(peer)
	if _, _, err := h.Read(2); err != nil || string(peer.input) != rest || h.Buffered() != nil {
		t.Errorf("an exact read left %q, %v", peer.input, err)
	}
}

func TestHandshakeRefusesBadLengthsUnread(t *testing.T) {
	for _, header := range []string{"p\x00\x00\x00\x03", "p\x00\x00\x00\x07", "p\x7f\xff\xff\xff", "p\xff\xff\xff\xff"} {
		_, _, err := NewHandshake(&scriptedPeer{input: []byte(header)}).Read(2)
		if refusal, ok := errors.AsType[*Error](err); !ok || refusal.Code != ProtocolViolation {
			t.Errorf("%q: got %v", header, err)
		}
	}
}

func TestHandshakeTellsLeavingFromTruncation(t *testing.T) {
	for input, want := range map[string]error{"": io.EOF, "p\x00": io.ErrUnexpectedEOF, "p\x00\x00\x00\x05": io.ErrUnexpectedEOF} {
		if _, _, err := NewHandshake(&scriptedPeer{input: []byte(input)}).Read(2); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", input, err, want)
		}
	}
}

func TestHandshakeFlushIsOneWrite(t *testing.T) {
	peer := &scriptedPeer{}
	h := NewHandshake(peer)
	h.QueueBytes([]byte("N"))
	h.Queue(&pgproto3.ParseComplete{}, &pgproto3.BindComplete{})
	if err := errors.Join(h.Flush(), h.Flush()); err != nil {
		t.Fatal(err)
	}
	if len(peer.writes) != 1 || string(peer.writes[0]) != "N1\x00\x00\x00\x042\x00\x00\x00\x04" {
		t.Errorf("wrote %q", peer.writes)
	}
}
