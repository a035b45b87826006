package session

import (
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/config"
	"pooler/internal/proto"
)

func wire(messages ...pgproto3.Message) []byte { return proto.Append(nil, messages...) }

// relayRig plays the relay's part for sessions that take turns on one backend.
type relayRig struct {
	t       *testing.T
	options *Options
	backend *Backend
	plan    Plan
}

func newRelayRig(t *testing.T) *relayRig {
	return &relayRig{
		t:       t,
		options: &Options{Mode: config.TransactionMode, MaxPrepared: 200, Shared: NewShared()},
		backend: NewBackend(1, []proto.Setting{{Name: "client_encoding", Value: "UTF8"}, {Name: "TimeZone", Value: "UTC"}}, "", noPinLimit{}),
	}
}

type noPinLimit struct{}

func (noPinLimit) Reserve() bool { return true }
func (noPinLimit) Exceed()       {}
func (noPinLimit) Release()      {}

func (r *relayRig) logIn() *Session {
	s := new(Session)
	s.Start(r.options, nil, wire(&pgproto3.BackendKeyData{ProcessID: 1, SecretKey: make([]byte, 4)}))
	s.Greet(r.backend.Parameters(), &r.plan)
	r.plan.Reset()
	return s
}

// release reports whether the link has ended, and the backend is fit for another client.
func (r *relayRig) release(s *Session) bool {
	if !s.Releasable() {
		return false
	}
	s.Detach()
	return r.backend.CloseReason() == ""
}

// addToBatch returns the size of the request that it has added, or 0.
func addToBatch(s *Session, b *Backend, data []byte, out *proto.Output) int {
	s.BatchKey(data)
	batch := Batch{Out: *out}
	if !s.AddToBatch(b, data, &batch) {
		return 0
	}
	*out = batch.Out
	return s.batchRequest().Size
}
