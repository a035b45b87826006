package session

import (
	"pooler/internal/prepared"
	"pooler/internal/session/connstate"
)

// Snapshot is an unlinked session as plain data. It is part of the takeover format, so a field is never renamed or reused.
type Snapshot struct {
	Startup, Baseline, Settings, Told map[string]string

	Statements         []prepared.Snapshot
	Channels           []string
	Skipping, Canceled bool
}

// Movable reports whether a Snapshot would hold everything.
func (s *Session) Movable() bool {
	return s.backend == nil && !s.runsUnlinked && !s.left && !s.block.open && !s.LoggingIn() && s.request.remaining == 0 &&
		!s.state.HasQueued() && (s.statements.Renames() || s.statements.Len() == 0)
}

// Snapshot describes a movable session.
func (s *Session) Snapshot() Snapshot {
	state := s.state.Snapshot()
	return Snapshot{
		Startup: state.Startup, Baseline: state.Baseline, Settings: state.Settings, Told: state.Told, Channels: state.Channels,
		Statements: s.statements.Snapshot(), Skipping: s.skipping, Canceled: s.refusal != nil,
	}
}

// Restore goes on with a session that has logged in to another process.
func (s *Session) Restore(options *Options, from Snapshot) {
	s.state.Restore(connstate.Snapshot{
		Startup: from.Startup, Baseline: from.Baseline, Settings: from.Settings, Told: from.Told, Channels: from.Channels,
	})
	s.skipping = from.Skipping
	if from.Canceled {
		s.refusal = canceledError()
	}
	s.Configure(options)
	s.statements.SetParameters(s.state.Told(), s.state.Settings())
	s.statements.Restore(from.Statements)
}
