package session

import (
	"strings"

	"pooler/internal/prepared"
	"pooler/internal/proto"
)

func (s *Session) keyOf(st *statement) prepared.Key {
	return prepared.Key{Statement: st.id, Context: s.parseContext()}
}

// newEntry makes room in the cache for a statement that is about to be parsed.
func (s *Session) newEntry(st *statement, plan *Plan) *prepared.Entry {
	b := s.backend
	st.made = b.cache.Add(s.keyOf(st), s.options.MaxPrepared)
	b.closeEvicted(plan)
	plan.Counts.ServerParses++
	return st.made
}

func (b *Backend) closeEvicted(plan *Plan) {
	for _, entry := range b.cache.TakeEvicted() {
		r := b.closeStatement(entry.Name, plan)
		r.step, r.entry = evictStep, entry
	}
}

// findEntry finds or makes an entry with the shape that the client's statement has always had.
func (s *Session) findEntry(request byte, st *statement, plan *Plan) lookup {
	b := s.backend
	entry, verifying := b.cache.Use(s.keyOf(st)), b.verifying == st
	b.verifying = nil
	switch {
	case entry == nil:
	case entry.Shape.Known() && entry.Shape == st.shape, !entry.Shape.Known() && entry == st.made:
		return lookup{statement: st, rename: entry.Name, ready: true}
	case !entry.Shape.Known():
		return lookup{consumed: s.await(plan)}
	case verifying && entry.Shape.SameResult(st.shape):
		return lookup{statement: st, rename: entry.Name, ready: true}
	case verifying:
		return s.refuseChanged(request, st, plan)
	}
	if s.recall(request, st, plan) {
		return lookup{consumed: true}
	}
	entry = s.newEntry(st, plan)
	plan.Counts.Misses++
	r := s.parseAgain(entry.Name, st, request, plan)
	r.step, r.entry = entryStep, entry
	s.restoreContext(st, plan)
	b.learn(entry.Name, st, &entry.Shape, plan).entry = entry
	b.changesNames()
	if st.shape.ReturnsRows() {
		b.verifying = st
		return lookup{consumed: s.await(plan)}
	}
	return lookup{statement: st, rename: entry.Name, ready: true}
}

// recall answers a Describe of a statement with no result. PostgreSQL does that without looking at the tables,
// and even in a failed transaction, so parsing it again could fail where a direct connection does not.
func (s *Session) recall(request byte, st *statement, plan *Plan) bool {
	if request != proto.Describe || !st.shape.Known() || st.shape.ReturnsRows() {
		return false
	}
	r := s.backend.closeStatement(s.backend.absentName(), plan)
	r.step, r.statement = recallStep, st
	return true
}

// parseAgain parses the statement as it was first parsed: with the parameter types that it was given then and,
// until restoreContext, under the same settings.
func (s *Session) parseAgain(name string, st *statement, request byte, plan *Plan) *reply {
	s.borrowContext(st, plan)
	text, types, _ := strings.Cut(st.parseBody(), nul)
	if st.shape.Known() {
		types = st.shape.Parameters()
	}
	r := s.backend.send(plan, proto.Parse, name, nul, text, nul, types)
	r.statement, r.describes = st, request == proto.Describe
	return r
}

// parseBody returns the text, a NUL and the declared parameter types.
func (st *statement) parseBody() string {
	if st.name == "" {
		return string(st.body)
	}
	return st.id.Body()
}

func (st *statement) text() string {
	if st.fromSQL {
		return st.source
	}
	text, _, _ := strings.Cut(st.parseBody(), nul)
	return text
}

// learn asks for the shape of the server's statement. It becomes st's too, if that has none yet.
func (b *Backend) learn(name string, st *statement, shape *prepared.Shape, plan *Plan) *reply {
	r := b.describeStatement(name, plan)
	r.step, r.statement, r.shape = learnStep, st, shape
	return r
}

func (s *Session) learned(r *reply, rowDescription []byte) {
	b := s.backend
	b.columns = proto.AppendColumns(b.columns[:0], rowDescription)
	shape := prepared.NewShape(b.parameters, b.columns)
	if r.shape != nil {
		*r.shape = shape
	}
	if st := r.statement; !st.shape.Known() {
		st.shape = shape
		if r.entry != nil {
			s.options.Shared.noteParsed(st.id.Body(), st.id.Context)
		}
	}
}

func (s *Session) refuseChanged(request byte, st *statement, plan *Plan) lookup {
	r := s.refuse(request, resultChanged(), plan)
	r.statement, r.describes = st, request == proto.Describe
	return lookup{consumed: true}
}

// resultChanged is PostgreSQL's error. Drivers recognise it by the routine, which is never translated.
func resultChanged() *proto.Error {
	err := proto.Errorf(proto.FeatureNotSupported, "cached plan must not change result type")
	err.File, err.Routine = "plancache.c", "RevalidateCachedQuery"
	return err
}
