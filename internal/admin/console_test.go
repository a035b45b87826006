package admin

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/proto"
)

// exchange sends raw bytes and checks the types of the replies.
func (f *fixture) exchange(request []byte, want string) {
	f.Helper()
	// A pipe has no buffer, so the replies must be read while the request is written.
	written := make(chan error)
	go func() {
		_, err := f.conn.Conn().Write(request)
		written <- err
	}()
	var got []string
	for range strings.Fields(want) {
		message, err := f.conn.Frontend().Receive()
		if err != nil {
			f.Fatalf("after %v: %v", got, err)
		}
		if refusal, ok := message.(*pgproto3.ErrorResponse); ok {
			got = append(got, refusal.Severity+":"+refusal.Code)
		} else {
			got = append(got, strings.TrimPrefix(fmt.Sprintf("%T", message), "*pgproto3."))
		}
	}
	if err := <-written; err != nil || strings.Join(got, " ") != want {
		f.Errorf("got %v (%v), want %s", got, err, want)
	}
}

func TestAQueryWithNoCommandIsEmpty(t *testing.T) {
	f := connect(t, &fakePooler{})
	for _, query := range []string{"", " ; ;", "-- ping", "/* ping */"} {
		f.exchange(proto.Append(nil, &pgproto3.Query{String: query}), "EmptyQueryResponse ReadyForQuery")
	}
}

func TestTheExtendedProtocolFailsOnceAndRecoversAtSync(t *testing.T) {
	f := connect(t, &fakePooler{})
	f.wantCode(f.conn.ExecParams(t.Context(), "reload", nil, nil, nil, nil).Read().Err, proto.FeatureNotSupported)
	f.exchange(proto.Append(nil, &pgproto3.Parse{Query: "reload"}, &pgproto3.Flush{}), "ERROR:0A000")
	f.exchange(proto.Append(nil, &pgproto3.Bind{}, &pgproto3.Query{String: "pause"}, &pgproto3.Sync{}), "ReadyForQuery")
	f.exchange(proto.Append(nil, &pgproto3.CopyDone{}, &pgproto3.FunctionCall{}), "ERROR:0A000 ReadyForQuery")
	f.succeeds("resume")
	f.wantCalls("resume()")
}

func TestGarbageEndsTheConnectionWithAReason(t *testing.T) {
	for name, request := range map[string]string{
		"unknown type":       "?\x00\x00\x00\x04",
		"unterminated query": "Q\x00\x00\x00\x09pause",
		"negative length":    "Q\xff\xff\xff\xff",
		"huge length":        "Q\x10\x00\x00\x00",
	} {
		t.Run(name, func(t *testing.T) {
			f := connect(t, &fakePooler{})
			f.exchange([]byte(request), "FATAL:08P01")
			if err := <-f.served; err == nil {
				t.Error("Serve gave no reason")
			}
			f.wantCalls("")
		})
	}
}

func TestLeavingIsNoError(t *testing.T) {
	polite, abrupt := connect(t, &fakePooler{}), connect(t, &fakePooler{})
	if err := errors.Join(polite.conn.Close(t.Context()), abrupt.conn.Conn().Close(), <-polite.served, <-abrupt.served); err != nil {
		t.Error(err)
	}
}

func TestAnIdleConsoleEndsWithItsContext(t *testing.T) {
	f := connect(t, &fakePooler{})
	f.succeeds("show version")
	cause := errors.New("stopping")
	f.stop(cause)
	if err := <-f.served; !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}

func TestEarlierResultsArriveWhileACommandWaitsForTheEnd(t *testing.T) {
	for command, call := range map[string]string{"pause": "pause()", "shutdown": "shutdown(0)"} {
		f := connect(t, &fakePooler{result: func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		}})
		f.exchange(proto.Append(nil, &pgproto3.Query{String: "show pools;" + command + "; reload"}), "RowDescription CommandComplete")
		if got := <-f.pooler.calls; got != call {
			t.Errorf("got %s, want %s", got, call)
		}
		f.stop(nil)
		if message, err := f.conn.Frontend().Receive(); err == nil {
			t.Errorf("%s was answered with %T", command, message)
		}
		f.wantCalls("")
	}
}
