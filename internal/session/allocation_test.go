// The race detector makes sync.Pool drop what it is given.
//go:build !race

package session

import (
	"bytes"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/proto"
)

// exchange is a request, what the server says to it, and what the client must hear.
type exchange struct{ request, response, heard []byte }

// relay takes one exchange from Attach to Detach.
func (r *relayRig) relay(s *Session, e exchange) {
	defer r.plan.Reset()
	if s.FromClient(e.request, &r.plan) != 0 || !s.NeedsBackend() {
		r.t.Fatal("the request did not wait for a backend")
	}
	s.Attach(r.backend, false, &r.plan)
	if s.FromClient(e.request, &r.plan) != len(e.request) || len(r.plan.ToServer.Bytes()) < len(e.request) {
		r.t.Fatalf("the server was sent only %q", r.plan.ToServer.Bytes())
	}
	if s.FromServer(e.response, &r.plan) != len(e.response) || !bytes.Equal(r.plan.ToClient.Bytes(), e.heard) {
		r.t.Fatalf("the client heard %q, want %q (fatal: %v)", r.plan.ToClient.Bytes(), e.heard, r.plan.Fatal)
	}
	if !r.release(s) {
		r.t.Fatal("the backend is not free for the next client")
	}
}

// batch takes one exchange through a batch.
func (r *relayRig) batch(s *Session, e exchange) {
	defer r.plan.Reset()
	if !r.backend.TakesBatch() || addToBatch(s, r.backend, e.request, &r.plan.ToServer) != len(e.request) {
		r.t.Fatal("the request may not join a batch")
	}
	consumed, complete := s.FromBatch(r.backend, e.request, e.response, &r.plan)
	if consumed != len(e.response) || !complete || r.backend.Lost() || !bytes.Equal(r.plan.ToClient.Bytes(), e.heard) {
		r.t.Fatalf("the client heard %q, want %q (fatal: %v)", r.plan.ToClient.Bytes(), e.heard, r.plan.Fatal)
	}
}

func TestRelayingAQueryAllocatesNothing(t *testing.T) {
	const sql = "SELECT balance FROM accounts WHERE id = $1"
	var (
		columns = &pgproto3.RowDescription{Fields: []pgproto3.FieldDescription{{Name: []byte("balance"), DataTypeOID: 23}}}
		values  = [][]byte{[]byte("7")}
		row     = &pgproto3.DataRow{Values: values}
		done    = &pgproto3.CommandComplete{CommandTag: []byte("SELECT 1")}
		ready   = &pgproto3.ReadyForQuery{TxStatus: proto.Idle}
		parsed  = &pgproto3.ParseComplete{}
		bound   = &pgproto3.BindComplete{}
		portal  = &pgproto3.Describe{ObjectType: proto.Portal}
		execute = &pgproto3.Execute{}
		sync    = &pgproto3.Sync{}
	)
	prepare := exchange{
		request:  wire(&pgproto3.Parse{Name: "lookup", Query: sql}, sync),
		response: wire(parsed, &pgproto3.ParameterDescription{ParameterOIDs: []uint32{23}}, columns, ready),
		heard:    wire(parsed, ready),
	}
	// A second client's Parse of the same text closes the first one's entry.
	replace := exchange{prepare.request, append(wire(&pgproto3.CloseComplete{}), prepare.response...), prepare.heard}
	for name, test := range map[string]struct{ request, response []byte }{
		"simple": {
			wire(&pgproto3.Query{String: "SELECT balance FROM accounts WHERE id = 7"}),
			wire(columns, row, done, ready),
		},
		"unnamed": {
			wire(&pgproto3.Parse{Query: sql}, &pgproto3.Bind{Parameters: values}, portal, execute, sync),
			wire(parsed, bound, columns, row, done, ready),
		},
		"named": {
			wire(&pgproto3.Bind{PreparedStatement: "lookup", Parameters: values}, execute, sync),
			wire(bound, row, done, ready),
		},
	} {
		t.Run(name, func(t *testing.T) {
			rig := newRelayRig(t)
			first, second := rig.logIn(), rig.logIn()
			rig.relay(first, prepare)
			rig.relay(second, replace)
			e := exchange{test.request, test.response, test.response}
			// AllocsPerRun warms up with one run of its own. It rounds an average down, so only one run is counted.
			allocations := testing.AllocsPerRun(1, func() {
				for range 100 {
					rig.relay(first, e)
					rig.relay(second, e)
					rig.batch(first, e)
				}
			})
			if allocations != 0 {
				t.Errorf("300 queries made %v allocations", allocations)
			}
		})
	}
}
