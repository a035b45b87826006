package session

import (
	"pooler/internal/prepared"
	"pooler/internal/proto"
)

// Records of unnamed statements go round between a backend and its clients, so that a query allocates none.
const (
	maxSpares    = 64
	maxSpareSize = 8 << 10
)

func (b *Backend) recycle(st *statement) {
	if st != nil && len(b.spare) < maxSpares && cap(st.body) <= maxSpareSize {
		b.spare = append(b.spare, st)
	}
}

func (s *Session) parseUnnamed(f proto.Frame, body []byte, e effects, plan *Plan) {
	b := s.backend
	var st *statement
	if last := len(b.spare) - 1; last >= 0 {
		st, b.spare = b.spare[last], b.spare[:last]
	} else {
		st = new(statement)
	}
	*st = statement{body: append(st.body[:0], body...), id: prepared.Statement{Context: s.parseContext()}, effects: e}
	r := s.forward(f, plan)
	s.dropsUnnamed(r)
	r.statement, b.batchUnnamed = st, st
}

// dropsUnnamed marks a request that ends the unnamed statement even if it fails, though not if it is skipped.
func (s *Session) dropsUnnamed(r *reply) {
	b := s.backend
	r.step, b.batchUnnamed, b.unnamedChanged = unnamedStep, nil, b.replies.pushed
}

// replaceUnnamed records what the server has done.
func (s *Session) replaceUnnamed(st *statement) {
	s.backend.recycle(s.unnamed)
	s.unnamed, s.backend.unnamedHere = st, true
}

func (s *Session) findUnnamed(request byte, plan *Plan) lookup {
	b := s.backend
	st := b.batchUnnamed
	if st == nil {
		if b.replies.popped < b.unnamedChanged && !s.drained(plan) {
			return lookup{}
		}
		st = s.unnamed
	}
	if st != nil && request == proto.Bind {
		if ready, refused := s.prepareFor(request, st.effects, plan); !ready {
			return lookup{consumed: refused}
		}
	}
	if st != nil {
		if ready, refused := s.provideFor(request, st.effects, plan); !ready {
			return lookup{consumed: refused}
		}
	}
	verifying := st != nil && b.verifying == st
	b.verifying = nil
	switch {
	case verifying && !b.unnamedShape.SameResult(st.shape):
		b.unnamedHere = false
		return s.refuseChanged(request, st, plan)
	case b.unnamedHere || b.batchUnnamed != nil:
	case st == nil:
		// The server must report that there is none, and not run another client's.
		b.closeStatement("", plan).step = unnamedOwnStep
	case s.recall(request, st, plan):
		return lookup{consumed: true}
	default:
		s.parseAgain("", st, request, plan).step = unnamedOwnStep
		s.restoreContext(st, plan)
		b.unnamedChanged = b.replies.pushed
		if st.shape.ReturnsRows() {
			b.learn("", st, &b.unnamedShape, plan)
			b.verifying = st
			return lookup{consumed: s.await(plan)}
		}
		b.batchUnnamed = st
	}
	return lookup{statement: st, ready: true}
}
