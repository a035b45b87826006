package connstate

import (
	"encoding/hex"
	"maps"
	"slices"

	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

// probe is one query that asks the server what a transaction has changed.
type probe struct {
	// unplanned is set from the end of a transaction until planProbe.
	unplanned bool
	due       bool
	failures  uint8
	denied    privileges
	rows      []row
	// size counts the bytes of the settings' values in the answer.
	size int

	// names has the settings to read.
	names []string
	questions
}

// questions is what a probe asks, but for the names.
type questions struct {
	// listed also reads every setting that pg_settings shows as set.
	listed bool
	// roles, holds, channels and statements say what else to ask about.
	roles                bool
	holds                holds
	channels, statements bool
	dblinkSchema         uint32
	// assumed and wiped take the place of the holds that may not be asked about.
	assumed, wiped holds
	asksUncarried  bool
	// searchRoutines finds the custom settings that functions name, unless pg_proc's digest is still routinesDigest.
	searchRoutines bool
	routinesDigest string
}

// row is part of a probe's answer.
type row struct {
	kind        byte
	name, value string
	null        bool
}

// The kinds of row.
const (
	rowValue       = 'v'
	rowSet         = 's'
	rowDefault     = 'd'
	rowDefaultRole = 'r'
	rowLock        = 'l'
	rowCursor      = 'h'
	rowTemporary   = 't'
	rowChannel     = 'c'
	rowStatement   = 'q'
	rowRoutines    = 'p'
	rowDblink      = 'b'
)

// planProbe decides what to ask about the transaction that has just ended.
func (b *Backend) planProbe() {
	b.countAsks()
	b.chooseQuestions()
	b.useEarlyProbe()
}

// chooseQuestions changes nothing outside the Backend itself, so that it can be tried on a copy.
func (b *Backend) chooseQuestions() {
	c, s := b.client, &b.suspects
	changed, _ := b.ReportedChanges()
	for _, name := range changed {
		s.addName(name)
	}
	b.accounted = b.reported

	always := b.asksEverything()
	suspected := func(flags sqlscan.Flags) bool { return always || s.flags&flags != 0 }
	p := probe{names: slices.Concat(s.names, s.candidates)}
	p.questions = questions{
		listed:     suspected(sqlscan.SetsListed | sqlscan.SetsUnknown | sqlscan.Hides),
		holds:      b.holds & probedHolds,
		channels:   suspected(sqlscan.Listens),
		statements: b.statements.Client().Renames() && (always || s.listStatements),
	}
	for _, name := range s.names {
		_, wasSet := b.applied.Lookup(name)
		switch {
		case isRole(name):
			p.roles = true
		case s.failed, s.flags&sqlscan.Runs != 0, !isCustom(name) && (!wasSet || s.resets):
			// Only pg_settings tells a value that was set from a default, which this user may have no right to set.
			p.listed = true
		}
	}
	b.askAboutUncarried(&p)
	if p.listed {
		p.roles = true
		p.names = slices.AppendSeq(p.names, maps.Keys(b.applied.Map()))
	}
	if suspected(sqlscan.Locks) {
		p.holds |= holdsLock
	}
	if suspected(sqlscan.HoldsCursor) {
		p.holds |= holdsCursor
	}
	if suspected(sqlscan.Temporary | sqlscan.Creates) {
		p.holds |= holdsTemporary
	}
	if b.learnsNames() {
		names, digest := b.shared.customNames()
		p.names = append(p.names, names...)
		p.searchRoutines, p.routinesDigest = true, digest
	}
	b.planForCode(&p)
	p.due = len(p.names) > 0 || p.roles || p.holds != 0 || p.channels || p.statements
	b.probe, b.pinDue, b.subscribeDue = p, c.tracks, b.mayNotifyItself()
	b.leaveOutDenied()
	if !p.due {
		b.clearSuspects()
	}
}

// AddProbeRow takes the body of a DataRow. Its texts are in hexadecimal, which no setting can change.
func (b *Backend) AddProbeRow(body []byte) {
	var r row
	for i, column := range proto.Values(body) {
		text, _ := hex.AppendDecode(nil, column) // The probe itself has encoded it.
		switch {
		case i == 0 && len(column) == 1:
			r.kind = column[0]
		case i == 1:
			r.name = string(text)
		case i == 2:
			r.value, r.null = string(text), column == nil
		}
	}
	if r.kind == rowValue || r.kind == rowSet {
		b.probe.size += len(r.value)
		if b.probe.size > maxSettingBytes {
			r.value = ""
		}
	}
	b.probe.rows = append(b.probe.rows, r)
}

// Probed takes the error of the probe, or nil. It reports whether that is news, which the operator should hear of.
func (b *Backend) Probed(err *proto.Error) (news bool) {
	if err != nil {
		return b.probeFailed(err)
	}
	mayHaveDblink := b.holds&holdsDblink != 0 || b.suspects.flags&sqlscan.Dblink != 0
	b.holds &^= probedHolds | holdsUnreadable
	b.holds |= b.probe.assumed
	statements := map[string]string{}
	for _, r := range b.probe.rows {
		switch r.kind {
		case rowLock:
			b.holds |= holdsLock
		case rowCursor:
			b.holds |= holdsCursor
		case rowTemporary:
			b.holds |= holdsTemporary
		case rowDblink:
			if r.value == dblinkOpen || r.value == dblinkUnreadable && mayHaveDblink {
				b.holds |= holdsDblink
			}
		case rowStatement:
			statements[r.name] = r.value
		}
	}
	b.learnWhatPins()
	before := b.applied
	b.adoptSettings()
	b.holdPrivileged(before)
	if b.probe.channels {
		b.adoptChannels()
	}
	if b.probe.statements {
		b.statements.Adopt(statements, b.suspects.prepares)
	}
	b.probe = probe{}
	b.clearSuspects()
	return false
}

// probeFailed tries again, because a cancel request or the client's statement_timeout can hit the probe. If it cannot
// run at all, the state stays where it is.
func (b *Backend) probeFailed(err *proto.Error) (news bool) {
	const maxFailures = 3
	p, denied := &b.probe, deniedPrivilege(err)
	p.rows, p.size = nil, 0
	switch {
	case denied != 0 && !p.roles:
		p.roles = true // The rest is then asked as whoever logged in.
		return false
	case denied&^p.denied != 0:
		p.denied |= denied
		b.shared.denials.add(denied)
		b.leaveOutDenied()
		return true
	}
	p.failures++
	p.due = p.failures < maxFailures
	switch {
	case p.due:
		return false
	case b.client.tracks:
		news = b.holds&holdsUnreadable == 0
		b.holds |= holdsUnreadable
		return news
	}
	b.closeReason = "its settings could not be read"
	return true
}

// Unreadable reports whether the client keeps the backend because its state cannot be read.
func (b *Backend) Unreadable() bool { return b.holds&holdsUnreadable != 0 }

func (b *Backend) clearSuspects() {
	if !b.pinned {
		b.pinStatement = b.suspects.statement
	}
	b.suspects = suspects{}
}

func (p *probe) value(kind byte, name string) string {
	if i := slices.IndexFunc(p.rows, func(r row) bool { return r.kind == kind && r.name == name }); i >= 0 {
		return p.rows[i].value
	}
	return ""
}
