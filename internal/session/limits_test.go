package session

import (
	"testing"

	"pooler/internal/proto"
)

// PostgreSQL itself takes too long over so many channels for a test against it.
func TestOneChannelTooManyIsFatal(t *testing.T) {
	s := Session{listener: &listener{channels: make([]string, 50_000)}}
	if err := s.excess(); err != nil {
		t.Fatal(err)
	}
	s.listener.channels = append(s.listener.channels, "more")
	if err := s.excess(); err == nil || !err.IsFatal() || err.Code != proto.ProgramLimitExceeded {
		t.Fatalf("got %v", err)
	}
}
