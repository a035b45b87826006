package session

import (
	"bytes"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/proto"
)

func FuzzABatchedRequestIsOneRequestAndTakesOneReply(f *testing.F) {
	ready := &pgproto3.ReadyForQuery{TxStatus: proto.Idle}
	f.Add(wire(&pgproto3.Query{String: "/* a */ SELECT 1"}), wire(&pgproto3.ErrorResponse{Code: proto.QueryCanceled}, ready, ready))
	f.Add(wire(&pgproto3.Parse{Query: "SELECT 1"}, &pgproto3.Bind{}, &pgproto3.Execute{}, &pgproto3.Sync{}),
		wire(&pgproto3.ParseComplete{}, &pgproto3.DataRow{}, &pgproto3.ParameterStatus{Name: "TimeZone", Value: "CET"}, ready))
	f.Fuzz(func(t *testing.T, sent, reply []byte) {
		rig := newRelayRig(t)
		s := rig.logIn()
		var out proto.Output
		added := addToBatch(s, rig.backend, sent, &out)
		if added == 0 {
			return
		}
		if !bytes.Equal(out.Bytes(), sent[:added]) {
			t.Fatalf("sent %q", out.Bytes())
		}
		size, _ := CheckCanceled(reply, 1)
		if consumed, complete := s.FromBatch(rig.backend, sent, reply, &rig.plan); complete && consumed != size {
			t.Fatalf("took %d bytes of a reply of %d", consumed, size)
		}
	})
}

func TestARequestJoinsABatchOnlyWhileItIsKnownFast(t *testing.T) {
	s := newRelayRig(t).logIn()
	key := func(id string) uint64 {
		return s.BatchKey(wire(&pgproto3.Query{String: "SELECT name FROM t WHERE id = " + id}))
	}
	for range 8 {
		if key("23") != 0 {
			t.Fatal("it is known fast too soon")
		}
		s.RecordLatency(true)
	}
	if key("other") != 0 || key("456") == 0 {
		t.Error("what is known must cover other constants, and no other statement")
	}
	s.RecordLatency(false)
	if key("7") != 0 {
		t.Error("it is still known fast after a slow run")
	}
}

func TestABindOfAnUnknownStatementJoinsNoBatch(t *testing.T) {
	rig := newRelayRig(t)
	request := wire(&pgproto3.Bind{PreparedStatement: "absent"}, &pgproto3.Execute{}, &pgproto3.Sync{})
	if addToBatch(rig.logIn(), rig.backend, request, &rig.plan.ToServer) != 0 {
		t.Error("it was added")
	}
}
