package session

import (
	"strings"

	"pooler/internal/prepared"
	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

// statement is a prepared statement as one client knows it.
type statement struct {
	name      string
	id        prepared.Statement // only the context, unless it came from a named Parse
	body      []byte             // of the unnamed statement
	fromSQL   bool
	source    string // the PREPARE command, unless it was too long to keep
	shape     prepared.Shape
	effects   effects
	appraised bool
	pattern   uint64          // once appraised; 0 unless it is a SELECT
	made      *prepared.Entry // the latest entry that was parsed for it
}

func (s *Session) named(name []byte) *statement { return s.names[string(proto.CutName(name))] }

func (s *Session) newStatement(name, body []byte, e effects) *statement {
	return &statement{name: string(proto.CutName(name)), id: prepared.NewStatement(string(body), s.parseContext()), effects: e}
}

// setName gives the name to st, or frees it if st is nil.
func (s *Session) setName(name string, st *statement) {
	if st == nil {
		delete(s.names, name)
		return
	}
	if s.names == nil {
		s.names = map[string]*statement{}
	}
	s.names[name] = st
}

// changesNames makes later batches wait for the outcome of the request just sent.
func (b *Backend) changesNames() { b.namesChanged = b.replies.pushed }

// namesKnown reports whether earlier batches' changes to the names have been confirmed or undone.
func (s *Session) namesKnown() bool {
	return s.backend.replies.popped >= s.backend.namesFence || s.stall()
}

// guardCache distrusts a backend on which a client has used an internal name, which it can read in the catalog.
func (b *Backend) guardCache(name string) {
	if strings.HasPrefix(name, b.cache.Prefix()) {
		b.Distrust("a client used the name of a shared statement")
	}
}

func (s *Session) takeParse(f proto.Frame, plan *Plan) bool {
	name, text, body, ok := cutParse(f.Body())
	if !ok {
		return s.invalidFormat(plan)
	}
	e := s.scan(text)
	if s.refusesStatement(f.Kind, len(name) > 0, e, plan) {
		return true
	}
	if len(name) == 0 {
		if ready, refused := s.prepareFor(f.Kind, e, plan); !ready {
			return refused
		}
	}
	if ready, refused := s.provideFor(f.Kind, e, plan); !ready {
		return refused
	}
	if len(name) == 0 {
		s.parseUnnamed(f, body, e, plan)
		return true
	}
	if !s.namesKnown() {
		return false
	}
	b, previous := s.backend, s.named(name)
	if s.mapsNames {
		plan.Counts.ClientParses++
	}
	switch {
	case !s.mapsNames:
		if s.suspect(effects{flags: sqlscan.Prepares}, arguments{}) {
			b.suspect.blame(text)
		}
		s.rename(s.forward(f, plan), s.newStatement(name, body, e), previous)
	case previous != nil:
		// The server decides between the duplicate and any other fault, and words the error.
		s.provideName(previous, plan)
		s.forward(f, plan)
		plan.Duplicate = previous.name
	default:
		// An entry from the cache would hide what DDL has changed, so the statement is really parsed.
		st := s.newStatement(name, body, e)
		entry := s.newEntry(st, plan)
		r := b.send(plan, proto.Parse, entry.Name, nul, st.id.Body())
		r.own, r.entry = false, entry
		s.rename(r, st, nil)
		b.learn(entry.Name, st, &entry.Shape, plan).entry = entry
	}
	return true
}

// rename applies a Parse or Close in stream order, and keeps in its reply what it takes to undo that.
func (s *Session) rename(r *reply, st, previous *statement) {
	r.step, r.statement, r.previous = nameStep, st, previous
	if st != nil {
		s.setName(st.name, st)
	} else {
		s.setName(previous.name, nil)
	}
	s.backend.changesNames()
}

func (s *Session) takeClose(f proto.Frame, plan *Plan) bool {
	kind, name, ok := cutTarget(f.Body())
	switch {
	case !ok:
		return s.invalidFormat(plan)
	case kind != proto.Statement:
		s.forward(f, plan)
	case len(name) == 0:
		s.dropsUnnamed(s.forward(f, plan))
	case !s.namesKnown():
		return false
	default:
		// The real name closes an alias, if there is one. An entry stays for other clients.
		r := s.forward(f, plan)
		s.backend.guardCache(string(name))
		if st := s.named(name); st != nil {
			s.rename(r, nil, st)
			s.backend.disownAlias(st.name)
		}
	}
	return true
}
