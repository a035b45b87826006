package classify

import (
	"bytes"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

func wire(messages ...pgproto3.Message) []byte { return proto.Append(nil, messages...) }

func simple(sql string) []byte { return wire(&pgproto3.Query{String: sql}) }

var parse, bind, execute, sync = &pgproto3.Parse{Query: "SELECT 1"}, &pgproto3.Bind{}, &pgproto3.Execute{}, &pgproto3.Sync{}

func TestOnlyACompleteReadThatTouchesNoStateIsARequest(t *testing.T) {
	for _, test := range []struct {
		request               []byte
		statement, definition string
	}{
		{request: simple("/* app */ select 1;")},
		{request: wire(parse, bind, execute, sync), definition: "SELECT 1\x00\x00\x00"},
		{request: wire(&pgproto3.Bind{PreparedStatement: "s"}, &pgproto3.Describe{ObjectType: proto.Portal}, execute, sync), statement: "s"},
	} {
		data := slices.Concat(test.request, simple("BEGIN"))
		got, statement := Read(data, 0, sqlscan.Options{})
		if got.Size != len(test.request) || string(statement) != test.statement || string(got.Definition(data)) != test.definition {
			t.Errorf("%q: got %+v for statement %q", test.request, got, statement)
		}
	}
	for _, request := range [][]byte{
		simple("BEGIN"), simple("UPDATE t SET n = 1"), simple("COPY t TO STDOUT"), simple("SELECT 1; SELECT 2"), simple("SELECT 1; BEGIN"),
		simple("SELECT 1 INTO t"), simple("SELECT nextval('s')"), simple("SELECT lastval()"), simple("SELECT pg_advisory_lock(1)"),
		simple("SELECT set_config('a.b', 'c', false)"), simple("SELECT pg_notify('a', 'b')"), simple("/* /* */ select */ BEGIN"),
		simple("SELECT 1")[:8], wire(parse, bind, execute), wire(parse, bind, execute, &pgproto3.Flush{}), wire(bind, execute, sync),
		wire(parse, bind, &pgproto3.Execute{MaxRows: 1}, sync), wire(&pgproto3.Parse{Name: "s", Query: "SELECT 1"}, bind, execute, sync),
	} {
		if got, _ := Read(request, 0, sqlscan.Options{}); got.Size != 0 {
			t.Errorf("%q is taken for a read", request)
		}
	}
}

func TestAFingerprintIgnoresConstantsOnly(t *testing.T) {
	for _, test := range []struct {
		a, b string
		same bool
	}{
		{"SELECT 1", "SELECT 234", true},
		{"SELECT a FROM t WHERE b='x'", "SELECT a FROM t WHERE b='yz'", true},
		{"SELECT a FROM t WHERE b=1", "SELECT a FROM t WHERE b=other", false},
		{"SELECT a FROM t1", "SELECT a FROM t2", false},
		{"SELECT a FROM t_10", "SELECT a FROM t_11", false},
	} {
		if same := Fingerprint([]byte(test.a)) == Fingerprint([]byte(test.b)); same != test.same {
			t.Errorf("%q and %q: same is %v", test.a, test.b, same)
		}
	}
}

func TestAStatementIsKnownFastOnlyAfterEnoughFastRuns(t *testing.T) {
	statement, other := Fingerprint([]byte("SELECT a")), Fingerprint([]byte("SELECT b"))
	for runs, want := range map[string]bool{
		"": false, "fffffff": false, "ffffffff": true, "ffffffffs": false, "ffffffffffffffffffffffffs": true, "xffffffff": false,
	} {
		var latencies Latencies
		for _, run := range runs {
			if run == 'x' {
				latencies.Exclude(statement)
			} else {
				latencies.Record(statement, run == 'f')
			}
		}
		if latencies.KnownFast(statement) != want || latencies.KnownFast(other) {
			t.Errorf("after %q, want %v for this statement and false for another", runs, want)
		}
	}
}

func TestASignalCallIsNothingButTheCall(t *testing.T) {
	call := &pgproto3.Parse{Query: "select pg_cancel_backend($1)"}
	binary := &pgproto3.Bind{ParameterFormatCodes: []int16{1}, Parameters: [][]byte{{0, 0, 1, 0}}}
	for _, test := range []struct {
		request []byte
		pid     uint32
	}{
		{simple("SELECT pg_catalog.pg_cancel_backend( 42 );"), 42},
		{wire(call, &pgproto3.Bind{Parameters: [][]byte{[]byte("7")}}, execute, sync), 7},
		{simple("/* 7 */ select PG_TERMINATE_BACKEND(CAST('42' AS integer)) AS \"Done\" -- 8"), 42},
		{simple("SELECT pg_cancel_backend(-42)"), 0},
		{simple("SELECT pg_cancel_backend($1)"), 0},
		{wire(call, binary, execute, sync), 256},
		{simple("SELECT pg_cancel_backend(pid) FROM pg_stat_activity"), 0},
		{simple("SELECT pg_cancel_backend(42), 1"), 0},
		{wire(call, bind, execute, sync), 0},
	} {
		got := ReadSignalCall(test.request, 0, sqlscan.Options{}, func([]byte) []byte { return nil })
		if (got == nil) != (test.pid == 0) || got != nil && (got.PID != test.pid || !bytes.HasSuffix(got.Reply, []byte("SELECT 1\x00"))) {
			t.Errorf("%q: got %+v", test.request, got)
		}
	}
}
