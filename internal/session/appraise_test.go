package session

import (
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

func TestOnlyACompleteReadThatTouchesNoStateMayRide(t *testing.T) {
	simple := func(sql string) []byte { return wire(&pgproto3.Query{String: sql}) }
	parse, bind, execute, sync := &pgproto3.Parse{Query: "SELECT 1"}, &pgproto3.Bind{}, &pgproto3.Execute{}, &pgproto3.Sync{}
	s := newRelayRig(t).logIn()
	for _, request := range [][]byte{simple("/* app */ select 1;"), wire(parse, bind, execute, sync)} {
		if got := s.Appraise(append(request, simple("BEGIN")...)); got.Size != len(request) {
			t.Errorf("%q: took %d bytes", request, got.Size)
		}
	}
	for _, request := range [][]byte{
		simple("BEGIN"), simple("UPDATE t SET n = 1"), simple("COPY t TO STDOUT"), simple("SELECT 1; SELECT 2"), simple("SELECT 1; BEGIN"),
		simple("SELECT 1 INTO t"), simple("SELECT nextval('s')"), simple("SELECT lastval()"), simple("SELECT pg_advisory_lock(1)"),
		simple("SELECT set_config('a.b', 'c', false)"), simple("SELECT pg_notify('a', 'b')"), simple("/* /* */ select */ BEGIN"),
		simple("SELECT 1")[:8], wire(parse, bind, execute), wire(parse, bind, execute, &pgproto3.Flush{}), wire(bind, execute, sync),
		wire(parse, bind, &pgproto3.Execute{MaxRows: 1}, sync), wire(&pgproto3.Parse{Name: "s", Query: "SELECT 1"}, bind, execute, sync),
	} {
		if got := s.Appraise(request); got.Size != 0 {
			t.Errorf("%q may ride", request)
		}
	}
}

func TestAStatementRidesOnlyWhileItProvesQuick(t *testing.T) {
	rig := newRelayRig(t)
	s, shared := rig.logIn(), rig.options.Shared
	lookup := func(id string) Request {
		return s.Appraise(wire(&pgproto3.Query{String: "SELECT name FROM t WHERE id = " + id}))
	}
	for range provenScore {
		if shared.Proven(lookup("1")) {
			t.Fatal("it is proven too soon")
		}
		shared.Judge(lookup("23"), true)
	}
	if !shared.Proven(lookup("456")) || shared.Proven(lookup("other")) {
		t.Error("the proof must cover other constants, and no other statement")
	}
	shared.Judge(lookup("7"), false)
	if shared.Proven(lookup("7")) {
		t.Error("it is still proven after a slow run")
	}
}
