package session

import (
	"cmp"
	"slices"
	"strings"

	"pooler/internal/config"
	"pooler/internal/observe/stats"
	"pooler/internal/proto"
	"pooler/internal/server/catalog"
	"pooler/internal/sql/classify"
)

// maxRouted bounds a request that is kept so that it can be sent again, and the part of its reply that is held back.
const maxRouted = 64 << 10

// Read says where a request may run. The zero value is for one that is no read, and runs on the primary.
type Read struct {
	// IsRead is set if it could run on a standby but for Stays.
	IsRead bool
	Stays  stats.Reason
	// Executes is unset if it only prepares or describes.
	Executes bool
	// SeesData is unset if it needs no standby that is up to date, as a COMMIT does not.
	SeesData bool
	// Holds is set if it may take an advisory lock, or leave something that cannot move.
	Holds bool
	// EndsWith is COMMIT or ROLLBACK if it begins by ending a transaction that cannot move, and goes on.
	EndsWith string
	// Catalog is what it was judged by.
	Catalog *catalog.Snapshot

	// forced is set if a comment has overruled a reason.
	forced      bool
	fingerprint uint64
	// modes are those of its transaction block, which oneSnapshot says has a single snapshot.
	modes       classify.Modes
	oneSnapshot bool
	// mayBeginBlock is set if it may end that block, and begin another.
	mayBeginBlock bool
}

// request is what the messages up to a Sync, or a Query, would run.
type request struct {
	texts [][]byte
	// whole is set if all of it has arrived, and it would do the same if it were sent twice.
	whole                 bool
	executes, keepsPortal bool
	// runsFirst is set if the first text is known to run before any other.
	runsFirst bool
	// begin is the BEGIN at the start of a Query of several statements.
	begin classify.Control
}

// readRequest looks at the start of data.
func (s *Session) readRequest(data []byte) (r request) {
	var parsed []string
	repeatable, portals := true, 0
	use := func(name []byte) {
		st := s.statements.LookupAny(name)
		if !slices.Contains(parsed, string(name)) {
			repeatable = repeatable && st != nil && !st.FromSQL() && (len(name) == 0 || s.statements.Renames())
			parsed = append(parsed, string(name))
			if st != nil {
				r.texts = append(r.texts, proto.ReadOnlyBytes(st.Text()))
			}
		}
	}
	rest := data[:min(len(data), maxRouted)]
	for f, ok := proto.Next(rest); ok && f.Whole() && f.CheckRequest(s.options.MaxPacketSize) == nil; f, ok = proto.Next(rest) {
		first := len(rest) == min(len(data), maxRouted)
		rest = rest[f.Size:]
		switch body := f.Body(); f.Kind {
		case proto.Query:
			text, _, _ := proto.CutString(body)
			r.begin, text = classify.CutBlock(text)
			r.texts, r.whole, r.executes = append(r.texts, text), first, true
			r.runsFirst = r.runsFirst || first && r.begin.Tag == ""
			return r
		case proto.Sync:
			r.whole, r.keepsPortal = repeatable, r.keepsPortal || portals > 0
			return r
		case proto.Parse:
			name, text, _, _ := proto.CutParse(body)
			if len(name) == 0 {
				repeatable = repeatable && parsesUnnamedFirst(data)
			} else {
				repeatable = repeatable && s.statements.Renames() && s.statements.Lookup(name) == nil
			}
			parsed, r.texts = append(parsed, string(name)), append(r.texts, text)
		case proto.Bind:
			portal, name, _, _ := proto.CutBind(body)
			use(name)
			portals, r.keepsPortal = portals+1, r.keepsPortal || len(portal) > 0
		case proto.Describe:
			if kind, name, _ := proto.CutTarget(body); kind == proto.Statement {
				use(name)
			}
		case proto.Execute:
			_, limit, _ := proto.CutString(body)
			r.runsFirst = r.runsFirst || !r.executes && portals == 1 && len(r.texts) == 1
			portals, r.executes, r.keepsPortal = portals-1, true, r.keepsPortal || string(limit) != allRows
			repeatable = repeatable && portals >= 0
		case proto.Close:
			kind, _, _ := proto.CutTarget(body)
			repeatable = repeatable && (kind != proto.Statement || len(r.texts) == 0)
		case proto.Flush:
		default:
			return r
		}
	}
	return r
}

// parsesUnnamedFirst reports whether the request uses no unnamed statement from before it.
func parsesUnnamedFirst(data []byte) bool {
	for f, ok := proto.Next(data); ok && f.Whole(); f, ok = proto.Next(data) {
		data = data[f.Size:]
		_, bound, _, isBind := proto.CutBind(f.Body())
		switch {
		case f.Kind == proto.Parse && len(f.Body()) > 0 && f.Body()[0] == 0:
			return true
		case f.Kind == proto.Bind && isBind && len(bound) == 0, f.Kind == proto.Describe && string(f.Body()) == "S"+nul:
			return false
		}
	}
	return false
}

// ReadSettings returns the database's settings as the client's own change them.
func (s *Session) ReadSettings(of config.Reads) (config.Reads, error) {
	own := s.state.Settings()
	return of.ChosenBy(own.Get("pooler.read_routing"), own.Get("pooler.read_consistency"))
}

// Examine looks at the request, at the start of data, for which the session needs a backend or a route. defaultIsolation
// is that of the primary's backends.
func (s *Session) Examine(data []byte, routing config.ReadRouting, defaultIsolation string) Read {
	block := s.block
	if s.backend != nil {
		block = s.backend.openBlock()
	}
	if s.LoggingIn() || s.options.Catalog == nil || !s.state.Tracks() || s.backend == nil && block.failed {
		return Read{}
	}
	r := s.readRequest(data)
	if s.backend != nil && r.whole && r.begin.Tag == "" && onlyEndsBlock(r.texts) {
		return Read{IsRead: true}
	}
	if r.begin.Tag != "" && block.open {
		r.whole = false
	} else if r.begin.Tag != "" {
		block = deferredBlock{open: true, modes: r.begin.Modes}
	}
	if s.backend != nil && s.backend.routed.oneSnapshot {
		return s.examineInSnapshot(r)
	}
	isolation := cmp.Or(block.modes.Isolation(), strings.ToLower(s.state.Settings().Get("default_transaction_isolation")), defaultIsolation)
	declared := s.DeclaresReadOnly(block.modes)
	hint := classify.NoHint
	for _, text := range r.texts {
		if !classify.MayBeRead(text) {
			return Read{IsRead: declared && block.open, Executes: true, Stays: stats.ReasonState}
		}
		hint = max(hint, classify.ReadHint(text))
	}
	if len(r.texts) == 0 || !declared && (block.open || routing == config.RoutingDeclared && hint != classify.StandbyHint) {
		return Read{}
	}
	read := Read{IsRead: true, Executes: r.executes, SeesData: true, modes: block.modes}
	// A request that executes nothing may take no snapshot, so the next must be as fresh as a first one.
	read.oneSnapshot = block.open && isolation == "repeatable read" && r.executes
	snapshot, usable := s.options.Catalog.Usable()
	switch {
	case hint == classify.PrimaryHint, routing == config.RoutingOff && hint != classify.StandbyHint:
		read.Stays = stats.ReasonClient
	case isolation == "serializable":
		read.Stays = stats.ReasonSerializable
	case !r.whole, block.failed, r.keepsPortal && block.open && !read.oneSnapshot:
		read.Stays = stats.ReasonOther
	case s.backend != nil && snapshot.Routes():
		s.judge(r, snapshot, hint, &read) // The catalog was checked when the transaction began, as on the primary.
	case !usable || s.loginUnchecked || !snapshot.Routes() || defaultIsolation == "":
		read.Stays = stats.ReasonCatalog
	default:
		s.judge(r, snapshot, hint, &read)
	}
	return read
}

func onlyEndsBlock(texts [][]byte) bool {
	return len(texts) == 0 || len(texts) == 1 && endsBlock(texts[0])
}

// verdictOf covers the statement that a text executes too.
func (s *Session) verdictOf(text []byte, snapshot *catalog.Snapshot) classify.Verdict {
	v := classify.Judge(text, s.statements.ScanOptions(), snapshot)
	if v.Executes == "" {
		return v
	}
	st := s.statements.Lookup([]byte(v.Executes))
	if st == nil || !st.FromSQL() {
		v.Stays = max(v.Stays, stats.ReasonOther)
		return v
	}
	inner := classify.Judge(proto.ReadOnlyBytes(st.Text()), s.statements.ScanOptions(), snapshot)
	v.Stays, v.Holds = max(v.Stays, inner.Stays), v.Holds || inner.Holds
	return v
}

func (s *Session) judge(r request, snapshot *catalog.Snapshot, hint classify.Hint, read *Read) {
	read.Catalog = snapshot
	for _, text := range r.texts {
		read.Stays = max(read.Stays, s.verdictOf(text, snapshot).Stays)
		read.fingerprint = 31*read.fingerprint + classify.Fingerprint(text)
	}
	// A comment can overrule what only changes the result, and not what would act on the wrong server.
	if hint == classify.StandbyHint && (read.Stays == stats.ReasonVolatile || read.Stays == stats.ReasonServer || read.Stays == stats.ReasonRelation) {
		read.Stays, read.forced = 0, true
	}
	if read.Stays == 0 && snapshot.Remembers(read.fingerprint) {
		read.Stays = stats.ReasonRemembered
	}
}

// examineInSnapshot is for a later request of a transaction that cannot move. It sees new data only if it ends that and
// goes on.
func (s *Session) examineInSnapshot(r request) Read {
	b := s.backend
	if r.runsFirst && !b.unsynced && !b.routed.mayBeNewBlock {
		if end := classify.LeadingEnd(r.texts[0]); end != "" {
			return Read{EndsWith: end}
		}
	}
	read := Read{IsRead: true, Executes: r.executes}
	for i, text := range r.texts {
		v := s.verdictOf(text, b.routed.catalog)
		read.Holds = read.Holds || v.Holds
		read.mayBeginBlock = read.mayBeginBlock || v.MayEndBlock && (v.GoesOn || i < len(r.texts)-1 || !r.whole)
	}
	read.SeesData = read.mayBeginBlock || b.routed.mayBeNewBlock
	return read
}
