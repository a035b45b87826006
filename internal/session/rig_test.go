package session

import (
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/config"
	"pooler/internal/proto"
)

func wire(messages ...pgproto3.Message) []byte { return proto.Append(nil, messages...) }

// relayRig plays the proxy's part for sessions that take turns on one backend.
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
		backend: NewBackend([]proto.Setting{{Name: "client_encoding", Value: "UTF8"}, {Name: "TimeZone", Value: "UTC"}}),
	}
}

func (r *relayRig) logIn() *Session {
	s := new(Session)
	s.Start(r.options, nil, wire(&pgproto3.BackendKeyData{ProcessID: 1, SecretKey: make([]byte, 4)}))
	s.Greet(r.backend.Parameters(), &r.plan)
	r.plan.Reset()
	return s
}
