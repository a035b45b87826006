package netio

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"testing"

	"pooler/internal/testlab/certtest"
)

// dribble sends a few bytes at a time once it is told to, so that records arrive in pieces.
type dribble struct {
	stream
	piece int
}

func (d *dribble) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		n, err := d.stream.Write(rest[:min(len(rest), d.piece)])
		rest = rest[n:]
		if err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

// overTLS gives the test our side before New, so that it can read as a login does.
func overTLS(t *testing.T, test func(t *testing.T, ours, peer *tls.Conn, wire *dribble)) {
	ca := certtest.NewCA(t, "root")
	for name, hide := range map[string]bool{"tuned": false, "portable": true} {
		t.Run(name, func(t *testing.T) {
			near, far := socketPair(t, "tcp")
			if hide {
				near = opaque{near}
			}
			wire := &dribble{far, 1 << 20}
			ours := tls.Server(NewWire(near, nil), &tls.Config{Certificates: ca.Localhost(t).Pair()})
			peer := tls.Client(wire, &tls.Config{RootCAs: ca.Pool(), ServerName: "localhost"})
			done := make(chan error, 1)
			go func() { done <- peer.Handshake() }()
			must(t, errors.Join(ours.Handshake(), await(t, done)))
			test(t, ours, peer, wire)
		})
	}
}

func TestTLSRecordsMayArriveInAnyPieces(t *testing.T) {
	for piece, size := range map[int]int{7: 40 << 10, 1 << 20: 4 << 20} {
		overTLS(t, func(t *testing.T, ours, peer *tls.Conn, wire *dribble) {
			var got []byte
			done := serve(New(ours), func(data []byte) Next { got = append(got, data...); return Again })
			wire.piece = piece
			write(t, peer, string(noise(size)))
			must(t, peer.CloseWrite())
			if err := await(t, done); !errors.Is(err, io.EOF) || !bytes.Equal(got, noise(size)) {
				t.Errorf("got %d of %d bytes, and %v", len(got), size, err)
			}
		})
	}
}

func TestWhatTheLoginLeftInsideTLSIsServedFirst(t *testing.T) {
	overTLS(t, func(t *testing.T, ours, peer *tls.Conn, _ *dribble) {
		write(t, peer, "login, query")
		_, err := io.ReadFull(ours, make([]byte, len("login, ")))
		must(t, err)
		var got string
		must(t, await(t, serve(New(ours), func(data []byte) Next { got = string(data); return Stop })))
		if got != "query" {
			t.Errorf("got %q", got)
		}
	})
}

func TestCloseDeliversAnEncryptedBacklog(t *testing.T) {
	overTLS(t, func(t *testing.T, ours, peer *tls.Conn, _ *dribble) {
		c := New(ours)
		fillSocket(t, c)
		go c.Close(hang)
		expectUntilEOF(t, peer, flood())
	})
}

func TestAForgedRecordEndsServe(t *testing.T) {
	overTLS(t, func(t *testing.T, ours, _ *tls.Conn, wire *dribble) {
		done := serve(New(ours), func(data []byte) Next { t.Errorf("got %q", data); return Again })
		write(t, wire, "\x17\x03\x03\x00\x20"+string(noise(32)))
		if err := await(t, done); err == nil {
			t.Error("no error")
		}
	})
}
