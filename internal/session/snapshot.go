package session

import (
	"pooler/internal/prepared"
	"pooler/internal/sql/settings"
	"pooler/internal/sql/sqlscan"
)

// Snapshot is an unlinked session as plain data. Other releases read it, so a field is never renamed or reused.
type Snapshot struct {
	Startup, Baseline, Settings, Told map[string]string

	Statements         []StatementSnapshot // the unnamed one has no name
	Channels           []string
	Skipping, Canceled bool
}

// StatementSnapshot is one prepared statement.
type StatementSnapshot struct {
	Name    string
	Body    string // of its Parse message, after the name
	Source  string // or else its PREPARE command
	Context map[string]string

	Described           bool
	Parameters, Columns string
}

// Movable reports whether a Snapshot would hold everything.
func (s *Session) Movable() bool {
	return s.backend == nil && !s.riding && !s.left && s.keyData == nil && s.request.remaining == 0 &&
		(s.listener == nil || len(s.listener.queue) == 0) && (s.mapsNames || len(s.names) == 0)
}

// Snapshot describes a movable session.
func (s *Session) Snapshot() Snapshot {
	snapshot := Snapshot{
		Startup: s.startup.Map(), Baseline: s.baseline.Map(), Settings: s.settings.Map(), Told: s.told.Map(),
		Channels: s.Channels(), Skipping: s.skipping, Canceled: s.canceled,
	}
	for _, st := range s.names {
		snapshot.Statements = append(snapshot.Statements, st.snapshot())
	}
	if s.unnamed != nil {
		snapshot.Statements = append(snapshot.Statements, s.unnamed.snapshot())
	}
	return snapshot
}

func (st *statement) snapshot() StatementSnapshot {
	snapshot := StatementSnapshot{Name: st.name, Source: st.source, Context: st.id.Context.Map(), Described: st.shape.Known()}
	if !st.fromSQL {
		snapshot.Body = st.parseBody()
	}
	if snapshot.Described {
		snapshot.Parameters, snapshot.Columns = st.shape.Parameters(), st.shape.Columns()
	}
	return snapshot
}

// Restore goes on with a session that has logged in elsewhere.
func (s *Session) Restore(options *Options, from Snapshot) {
	s.startup, s.baseline = settings.Of(from.Startup), settings.Of(from.Baseline)
	s.defaults, s.settings, s.told = s.startup.Over(s.baseline), settings.Of(from.Settings), settings.Of(from.Told)
	s.skipping, s.canceled = from.Skipping, from.Canceled
	if len(from.Channels) > 0 {
		s.listener = &listener{channels: from.Channels}
	}
	s.Configure(options)
	s.parsing.update(s.told, s.settings)
	for _, snapshot := range from.Statements {
		if st := s.restoreStatement(snapshot); st.name == "" {
			s.unnamed = st
		} else {
			s.setName(st.name, st)
			s.mapsNames = true
		}
	}
}

func (s *Session) restoreStatement(from StatementSnapshot) *statement {
	context := settings.Of(from.Context)
	st := &statement{name: from.Name, id: prepared.Statement{Context: context}, fromSQL: from.Body == "", source: from.Source}
	if from.Name == "" {
		st.body = []byte(from.Body)
	} else if !st.fromSQL {
		st.id = prepared.NewStatement(from.Body, context)
	}
	if from.Described {
		st.shape = prepared.NewShape([]byte(from.Parameters), []byte(from.Columns))
	}
	scan := scanOptions(context)
	scan.Mentions = s.parsing.scan.Mentions
	found := sqlscan.Scan([]byte(st.text()), scan)
	if !st.fromSQL {
		st.effects = effectsOf(found)
	} else if len(found.Ops) > 0 && found.Ops[0].Body != nil {
		st.effects = effectsOf(*found.Ops[0].Body)
	}
	return st
}
