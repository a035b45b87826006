package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/observe/stats"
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

func TestCancelEndsOnlyTheRunningCommand(t *testing.T) {
	f := connect(t, &fakePooler{result: untilCanceled})
	f.console.Cancel()
	f.succeeds("show version")
	for _, command := range []string{"pause", "kill", "wait_close"} {
		go func() {
			<-f.pooler.calls
			f.console.Cancel()
		}()
		f.fails(command+"; reload", proto.QueryCanceled)
		f.console.Cancel()
		f.succeeds("show version")
		f.wantCalls("")
	}
}

func TestASuspensionsLifetimeIsTheConnections(t *testing.T) {
	lifetimes := make(chan context.Context, 1)
	f := connect(t, &fakePooler{result: func(lifetime context.Context) error {
		lifetimes <- lifetime
		return nil
	}})
	f.succeeds("suspend")
	f.succeeds("show state")
	lifetime := <-lifetimes
	if lifetime.Err() != nil {
		t.Error("the lifetime ended with the command")
	}
	f.conn.Close(t.Context())
	<-lifetime.Done()
}

func TestLeavingIsNoticedDuringAWait(t *testing.T) {
	for _, command := range []string{"suspend", "wait_close"} {
		f := connect(t, &fakePooler{result: untilCanceled})
		f.exchange(proto.Append(nil, &pgproto3.Query{String: command}), "")
		<-f.pooler.calls
		f.conn.Conn().Close()
		if err := <-f.served; err == nil {
			t.Errorf("%s was answered on a closed connection", command)
		}
	}
}

func TestCommandsAreCountedAndOnlyTheNamesOfControlsAreLogged(t *testing.T) {
	f := connect(t, &fakePooler{})
	const query = "show fds; set auth_user = 'secret'; pause app"
	f.succeeds(query)
	if got, want := f.counters.Load(), (stats.Totals{Queries: 3, Transactions: 3, Received: uint64(len(query) + 6)}); got != want {
		t.Errorf("counted %+v, want %+v", got, want)
	}
	f.access.Store(int64(StatsAccess))
	f.fails("kill", proto.ProtocolViolation)
	if got := strings.Join(f.logged, " "); got != "SET PAUSE" {
		t.Errorf("logged %q", got)
	}
}

func TestGarbageEndsTheConnectionWithAReason(t *testing.T) {
	for name, request := range map[string]string{
		"unknown type":       "?\x00\x00\x00\x04",
		"unterminated query": "Q\x00\x00\x00\x09pause",
		"truncated bind":     "B\x00\x00\x00\x06\x00\x00",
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
		f := connect(t, &fakePooler{result: untilCanceled})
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

type panickingStream struct{ io.Writer }

func (panickingStream) Read([]byte) (int, error) { panic("broken reader") }

func TestAPanicWhileReadingReachesTheCallerOfServe(t *testing.T) {
	defer func() {
		report := fmt.Sprint(recover())
		if !strings.Contains(report, "broken reader") || !strings.Contains(report, "readMessages") {
			t.Errorf("recovered %q, want the reader's panic and its stack", report)
		}
	}()
	wire := proto.NewHandshake(panickingStream{io.Discard})
	console := NewConsole(wire, &fakePooler{}, func() Access { return AdminAccess }, &stats.Counters{}, func(string) {})
	t.Errorf("Serve returned %v", console.Serve(t.Context()))
}
