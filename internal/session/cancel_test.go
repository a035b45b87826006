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
