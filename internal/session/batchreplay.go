package session

import (
	"slices"

	"pooler/internal/proto"
)

// Clients with different settings share a batch by a replay ahead of each request. From the first replay on, every
// request has one, which covers all that the batch has changed so far. So none depends on the success of another.

// Batch is the requests that go to one backend in one write.
type Batch struct {
	Out proto.Output
	// changed names the settings that its replays change.
	changed []string
}

// Reset empties the Batch, and keeps its buffers.
func (t *Batch) Reset() {
	t.Out.Reset()
	t.changed = t.changed[:0]
}

// HasReplays reports whether the backend's settings are unknown unless every reply of the batch is read.
func (t *Batch) HasReplays() bool { return len(t.changed) > 0 }

// addReplay adds the replay that the session's request needs, if any. It reports false if that cannot be part of a batch.
func (s *Session) addReplay(b *Backend, t *Batch) bool {
	const maxChanged = 8
	s.batch.changes = 0
	if !t.HasReplays() && b.state.Matches(&s.state) {
		return true
	}
	begin, set, end := b.statements.OwnName(beginReplay), b.statements.OwnName(setOne), b.statements.OwnName(endReplay)
	names, ok := b.state.BatchChanges(&s.state, slices.Clip(t.changed))
	if !ok || begin == "" || set == "" || end == "" || len(names) == 0 || len(names) > maxChanged {
		return false
	}
	t.changed, s.batch.changes = names, uint8(len(names))
	run := func(statement string) {
		t.Out.Message(proto.Bind, nul, statement, nul+noItems+noItems+noItems)
		t.Out.Message(proto.Execute, nul, allRows)
	}
	run(begin)
	for _, name := range names {
		value, has := s.state.Settings().Lookup(name)
		t.Out.BindText(set, name, value, !has)
		t.Out.Message(proto.Execute, nul, allRows)
	}
	run(end)
	return true
}

// expectReplay queues the replies to what addReplay has added. CheckReplay has shown that it succeeded.
func (s *Session) expectReplay() {
	b := s.backend
	for range s.batch.changes + 2 {
		b.expect(proto.Bind).own = true
		b.expect(proto.Execute).own = true
	}
	b.state.ReplayedInBatch()
}

// HasBatchReplay reports whether the session's request in a batch follows a replay.
func (s *Session) HasBatchReplay() bool { return s.batch.changes > 0 }

// BatchReadies counts the ReadyForQuery messages in the reply to the session's request. A Sync of ours follows a Query that
// has a replay, because after a failed replay the server skips all up to a Sync.
func (s *Session) BatchReadies() int {
	if s.HasBatchReplay() && s.batch.request.Simple {
		return 2
	}
	return 1
}

// CheckReplay looks at the start of a reply that begins with a replay's. It reports whether that has succeeded. If it has
// failed, the request was skipped, and skipped is the size of the whole reply. Otherwise more must come first.
func CheckReplay(data []byte) (succeeded bool, skipped int) {
	for size := 0; ; {
		f, ok := proto.Next(data[size:])
		if !ok || !f.Whole() {
			return false, 0
		}
		size += f.Size
		if f.Kind == proto.CommandComplete && string(f.Body()) == endReplay+nul {
			return true, 0
		}
		if f.Kind == proto.ReadyForQuery {
			return false, size
		}
	}
}
