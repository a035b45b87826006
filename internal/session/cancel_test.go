package session

import (
	"bytes"
	"encoding/hex"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/proto"
)

// A real server cannot be made to take a cancel request during one short statement, so these replies are scripted.
func TestACancelThatHitsOurOwnQueryNeverDisconnects(t *testing.T) {
	ready := wire(&pgproto3.ReadyForQuery{TxStatus: proto.Idle})
	done := append(wire(&pgproto3.CommandComplete{CommandTag: []byte("OK")}), ready...)
	failure := func(code string) []byte { return append(proto.Errorf(code, "failed").Append(nil), ready...) }
	canceled := failure(proto.QueryCanceled)
	channel := append(wire(&pgproto3.DataRow{Values: [][]byte{{'c'}, hex.AppendEncode(nil, []byte("news")), {}}}), done...)
	for sql, test := range map[string]struct {
		replies [][]byte
		heard   []byte
	}{
		// DISCARD SEQUENCES precedes these two. The reader must not run, so the server fails a stand-in for it.
		"INSERT INTO t VALUES (1)": {[][]byte{canceled, done}, done},
		"SELECT lastval()":         {[][]byte{canceled, failure(proto.InvalidStatementName)}, canceled},
		// A probe and UNLISTEN follow this one.
		"LISTEN news": {[][]byte{done, canceled, channel, canceled, done}, done},
	} {
		rig := newRelayRig(t)
		rig.options.Track, rig.backend.used = true, true
		s, plan, request := rig.logIn(), &rig.plan, wire(&pgproto3.Query{String: sql})
		s.Attach(rig.backend, false, plan)
		for _, reply := range test.replies {
			request = request[s.FromClient(request, plan):]
			s.FromServer(reply, plan)
			s.Subscribed(plan)
		}
		if plan.Fatal != nil || !bytes.Equal(plan.ToClient.Bytes(), test.heard) || !rig.release(s) {
			t.Errorf("%s: the client heard %q, and then %v", sql, plan.ToClient.Bytes(), plan.Fatal)
		}
		if bytes.Contains(plan.ToServer.Bytes(), []byte("lastval")) {
			t.Errorf("%s has run with another client's values", sql)
		}
	}
}

// The standby has ended its part of the transaction, so its ReadyForQuery would tell the client that none is open.
func TestACancelWhileATransactionLeavesItsStandbyFailsTheTransaction(t *testing.T) {
	answer := func(tag string, status byte) []byte {
		return wire(&pgproto3.CommandComplete{CommandTag: []byte(tag)}, &pgproto3.ReadyForQuery{TxStatus: status})
	}
	for protocol, request := range map[string][]byte{
		"simple":   wire(&pgproto3.Query{String: "SELECT 1"}),
		"extended": wire(&pgproto3.Parse{Query: "SELECT 1"}, &pgproto3.Bind{}, &pgproto3.Execute{}, &pgproto3.Sync{}),
	} {
		rig := newRelayRig(t)
		rig.backend.MarkStandby()
		s, plan := rig.logIn(), &rig.plan
		s.Attach(rig.backend, false, plan)
		s.Allow(Read{})
		s.FromClient(wire(&pgproto3.Query{String: "BEGIN READ ONLY"}), plan)
		s.FromServer(answer("BEGIN", proto.InTransaction), plan)
		rig.backend.ahead.sent = true // So it is after a deferred BEGIN.
		s.FromClient(request, plan)
		s.LeaveStandby("ROLLBACK", plan)
		s.Cancel()
		s.FromServer(answer("ROLLBACK", proto.Idle), plan)
		plan.Reset()

		request = request[s.FromClient(request, plan):]
		if !rig.release(s) {
			t.Fatalf("%s: the standby is kept, and was sent %q", protocol, plan.ToServer.Bytes())
		}
		s.FromClient(request, plan)
		want := append(canceledError().Append(nil), wire(&pgproto3.ReadyForQuery{TxStatus: proto.Failed})...)
		if !bytes.Equal(plan.ToClient.Bytes(), want) {
			t.Errorf("%s: the client heard %q", protocol, plan.ToClient.Bytes())
		}
	}
}
