package backend

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/auth"
	"pooler/internal/proto"
)

// fakeServer runs script after each opening packet, flushes, and waits for the peer to close.
func fakeServer(t *testing.T, script func(*proto.Handshake)) Target {
	t.Helper()
	return serve(t, func(conn net.Conn) {
		h := proto.NewHandshake(conn)
		if _, err := h.ReadStartup(); err == nil {
			script(h)
			_ = h.Flush()
			_, _ = io.Copy(io.Discard, conn)
		}
	})
}

// serve runs script on each connection, and closes it.
func serve(t *testing.T, script func(net.Conn)) Target {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	var running sync.WaitGroup
	t.Cleanup(func() { _ = listener.Close(); running.Wait() }) // hangs if a socket is left open
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				defer conn.Close()
				script(conn)
			})
		}
	})
	return Target{Host: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port, User: "ann", Credential: auth.Password("ann", "pencil")}
}

func TestAServerThatBreaksTheRulesIsRefused(t *testing.T) {
	wire := func(messages ...pgproto3.Message) string { return string(proto.Append(nil, messages...)) }
	ok, ready := &pgproto3.AuthenticationOk{}, &pgproto3.ReadyForQuery{TxStatus: 'I'}
	sasl := &pgproto3.AuthenticationSASL{AuthMechanisms: []string{"SCRAM-SHA-256"}}
	for name, c := range map[string]struct{ says, want string }{
		"skips its signature":  {wire(sasl, ok, ready), "08P01"},
		"falls back to clear":  {wire(sasl, &pgproto3.AuthenticationCleartextPassword{}), "08P01"},
		"signs before a start": {wire(&pgproto3.AuthenticationSASLFinal{}), "08P01"},
		"is ready too early":   {wire(ready), "08P01"},
		"is in a transaction":  {wire(ok, &pgproto3.ReadyForQuery{TxStatus: 'T'}), "08P01"},
		"gives a huge key":     {wire(ok, &pgproto3.BackendKeyData{SecretKey: make([]byte, 257)}, ready), "08P01"},
		"speaks HTTP":          {"HTTP/1.1 400 Bad Request\r\n", "08P01"},
		"wants GSSAPI":         {"R\x00\x00\x00\x08\x00\x00\x00\x07", "28000"},
		"wants OAuth":          {wire(&pgproto3.AuthenticationSASL{AuthMechanisms: []string{"OAUTHBEARER"}}), "28000"},
		"cannot fork":          {"Ecould not fork new process for connection\n\x00", "53000 temporary"},
		"is starting":          {string(proto.Fatalf(proto.CannotConnectNow, "starting").Append(nil)), "57P03 temporary"},
	} {
		target := fakeServer(t, func(h *proto.Handshake) { h.QueueBytes([]byte(c.says)) })
		if got := outcome(t.Context(), target); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestDialLeavesWhatFollowsReadyForQuery(t *testing.T) {
	c := dial(t, fakeServer(t, func(h *proto.Handshake) {
		h.Queue(&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: pgproto3.ProtocolVersion30}, &pgproto3.AuthenticationOk{},
			&pgproto3.NoticeResponse{}, &pgproto3.ReadyForQuery{TxStatus: 'I'})
		h.QueueBytes(proto.Fatalf(proto.AdminShutdown, "stopping").Append(nil))
	}))
	if got := proto.DecodeError(query(t, c, "", 'E')); got.Code != proto.AdminShutdown {
		t.Errorf("got %v", got)
	}
}

func TestTheContextEndsAWaitForASilentServer(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := Dial(ctx, fakeServer(t, func(*proto.Handshake) { cancel() })); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestCancelWaitsForTheServerToClose(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	loggedIn := make(chan struct{})
	c := dial(t, fakeServer(t, func(h *proto.Handshake) {
		select {
		case <-loggedIn:
			cancel()
		default:
			h.Queue(&pgproto3.AuthenticationOk{}, &pgproto3.BackendKeyData{SecretKey: []byte("1234")}, &pgproto3.ReadyForQuery{TxStatus: 'I'})
		}
	}))
	close(loggedIn)
	if err := c.Cancel(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
