package backend

import (
	"context"
	"errors"
	"reflect"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/proto"
)

func wantRows(t *testing.T, c *Conn, want [][]*string, sql string, args ...string) {
	t.Helper()
	if got, err := c.Query(t.Context(), sql, args...); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %v, %v", sql, got, err)
	}
}

func (s realServer) testQuery(t *testing.T) {
	c := dial(t, s.admin())
	const awkward = `'; select 1 --\`
	wantRows(t, c, [][]*string{{new(awkward), new(""), nil}}, "select $1::text, $2::text, null", awkward, "")
	for sql, want := range map[string]string{"select 1 / $1::int": "22012", "selec $1": proto.SyntaxError, "select $1\x00": proto.SyntaxError} {
		if _, err := c.Query(t.Context(), sql, "0"); verdict(err) != want {
			t.Errorf("%q: got %v, want %s", sql, err, want)
		}
	}
	wantRows(t, c, [][]*string{{new("1")}, {new("2")}},
		"set application_name = 'x'; select 1; do $$ begin raise notice 'n'; end $$; select 2")
	wantRows(t, c, nil, "")
}

func (s realServer) testQueryFailures(t *testing.T) {
	for sql, want := range map[string]string{
		"select repeat('x', 2000000)":                                 proto.ProgramLimitExceeded,
		"select from generate_series(1, 200000)":                      proto.ProgramLimitExceeded,
		"create temp table t (n int); copy t from stdin":              proto.ProtocolViolation,
		"select pg_terminate_backend(pg_backend_pid()), pg_sleep(60)": proto.AdminShutdown + " temporary",
	} {
		c := dial(t, s.admin())
		if _, err := c.Query(t.Context(), sql); verdict(err) != want {
			t.Errorf("%s: got %v, want %s", sql, err, want)
		}
		if _, err := c.Query(t.Context(), "select"); err == nil {
			t.Errorf("%s: the connection is still open", sql)
		}
	}
}

func (s realServer) testClose(t *testing.T) {
	watcher, c := dial(t, s.admin()), dial(t, s.admin())
	c.Close(time.Minute)
	wantRows(t, watcher, nil, "select from pg_stat_activity where pid = $1", strconv.Itoa(int(c.PID)))
}

func TestAQueryAndACloseThatGetNoAnswerEnd(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	silent := fakeServer(t, func(h *proto.Handshake) {
		h.Queue(&pgproto3.AuthenticationOk{}, &pgproto3.ReadyForQuery{TxStatus: 'I'})
		_ = h.Flush()
		_, _, _ = h.Read(maxLoginMessage)
		cancel()
	})
	if _, err := dial(t, silent).Query(ctx, "select"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	dial(t, silent).Close(time.Millisecond)
}
