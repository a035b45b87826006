package session

import (
	"bytes"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/proto"
)

func FuzzARideIsOneRequestAndTakesOneReply(f *testing.F) {
	ready := &pgproto3.ReadyForQuery{TxStatus: proto.Idle}
	f.Add(wire(&pgproto3.Query{String: "/* a */ SELECT 1"}), wire(&pgproto3.ErrorResponse{Code: proto.QueryCanceled}, ready, ready))
	f.Add(wire(&pgproto3.Parse{Query: "SELECT 1"}, &pgproto3.Bind{}, &pgproto3.Execute{}, &pgproto3.Sync{}),
		wire(&pgproto3.ParseComplete{}, &pgproto3.DataRow{}, &pgproto3.ParameterStatus{Name: "TimeZone", Value: "CET"}, ready))
	f.Fuzz(func(t *testing.T, sent, reply []byte) {
		rig := newRelayRig(t)
		s := rig.logIn()
		request := s.Appraise(sent)
		var out proto.Output
		if request.Size == 0 || !s.Board(rig.backend, request, sent, &out) {
			return
		}
		if !bytes.Equal(out.Bytes(), sent[:request.Size]) {
			t.Fatalf("sent %q", out.Bytes())
		}
		size, _ := Vet(reply)
		if consumed, outcome := s.Ride(rig.backend, request, sent, reply, &rig.plan); outcome == Arrived && consumed != size {
			t.Fatalf("took %d bytes of a reply of %d", consumed, size)
		}
	})
}
