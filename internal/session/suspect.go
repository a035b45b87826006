package session

import (
	"slices"
	"strings"
	"unicode/utf8"

	"pooler/internal/sql/sqlscan"
)

const (
	// mayPin is what can leave something on the backend that cannot move.
	mayPin = sqlscan.Locks | sqlscan.Temporary | sqlscan.HoldsCursor | sqlscan.Loads | sqlscan.SetsUnknown
	// suspicious is what calls for a review when the transaction ends.
	suspicious = mayPin | sqlscan.Creates | sqlscan.SetsListed | sqlscan.Listens | sqlscan.Prepares

	maxSettingName = 256
	maxSuspects    = 1024
)

// suspicion is what the client's requests may have changed since the server was last asked.
type suspicion struct {
	flags      sqlscan.Flags
	names      []string // of settings, in the server's encoding
	candidates []string // what a computed name may have been
	resets     bool     // a setting may be back at its default
	failed     bool     // a SET may have been refused
	unknownRan bool     // a statement that computes a setting's name has succeeded

	unlistens     []string     // by the number of their marker; empty for all channels
	statements    []sqlscan.Op // PREPARE commands whose outcome no command tag tells
	asksForNames  bool         // the server must list its prepared statements
	cause         string       // the first words of the statement that is likeliest to need a pin
	causeIsLikely bool
}

func (u *suspicion) any() bool { return u.flags&suspicious != 0 || len(u.names) > 0 }

// executed visits the prepared statements that a text's EXECUTE commands may run.
func (s *Session) executed(e effects, depth int, visit func(effects, arguments)) {
	const maxDepth = 4
	var made map[string]*sqlscan.Result // by the text itself
	for _, op := range e.ops() {
		switch {
		case op.Kind == sqlscan.OpPrepare && op.Body != nil && made == nil:
			made = map[string]*sqlscan.Result{op.Name: op.Body}
		case op.Kind == sqlscan.OpPrepare && op.Body != nil:
			made[op.Name] = op.Body
		case op.Kind == sqlscan.OpExecute:
			if body := made[op.Name]; body != nil {
				visit(effectsOf(*body), arguments{executed: op.Args})
			}
			if st := s.names[op.Name]; st != nil && depth < maxDepth {
				visit(st.effects, arguments{executed: op.Args})
				s.executed(st.effects, depth+1, visit)
			}
		}
	}
}

// reach returns the flags of a text and of the statements that it executes.
func (s *Session) reach(e effects) sqlscan.Flags {
	flags := e.flags
	if len(e.ops()) > 0 {
		s.executed(e, 0, func(inner effects, _ arguments) { flags |= inner.flags })
	}
	return flags
}

// suspect notes what a request that is being sent may change. It reports whether the request's text is worth keeping
// with blame.
func (s *Session) suspect(e effects, args arguments) (culprit bool) {
	if !s.tracks {
		return false
	}
	if !e.notable() {
		return s.options.CheckAlways && s.backend.suspect.cause == ""
	}
	u := &s.backend.suspect
	before := u.flags
	u.flags = 0
	s.suspectOne(e, args)
	if len(e.ops()) > 0 {
		s.executed(e, 0, s.suspectOne)
	}
	flags := u.flags
	u.flags |= before
	if flags&sqlscan.AltersParsing != 0 {
		s.backend.parsingUnsure, s.backend.barrierAtSync = true, true
	}
	if flags&sqlscan.SetsUnknown != 0 && flags&sqlscan.Runs != 0 {
		u.unknownRan = true // it may commit, and then fail
	}
	if flags&mayPin != 0 && !u.causeIsLikely {
		u.causeIsLikely = true
		return true
	}
	return u.cause == "" && (flags&suspicious != 0 || s.options.CheckAlways)
}

func (s *Session) suspectOne(e effects, args arguments) {
	u := &s.backend.suspect
	u.flags |= e.flags
	if e.detail != nil {
		for _, setting := range e.detail.Settings {
			if setting.LocalParam == 0 || !args.isTrue(setting.LocalParam) {
				s.suspectSetting(setting, args)
			}
		}
		for _, name := range e.detail.Mentions {
			s.addCandidate(name)
		}
		for _, op := range e.detail.Ops {
			u.resets = u.resets || op.Kind == sqlscan.OpReset && !op.Local
		}
	}
	if u.flags&sqlscan.SetsUnknown == 0 {
		return
	}
	for n := 1; n <= maxSuspects; n++ {
		value, _, ok := args.at(n)
		if !ok && n > len(args.executed) {
			return
		}
		// The names may come in an array or a JSON document.
		for word := range strings.FieldsFuncSeq(value, func(r rune) bool { return r != '.' && !isWordRune(r) }) {
			s.addCandidate(word)
		}
	}
}

func (s *Session) suspectSetting(setting sqlscan.Setting, args arguments) {
	u := &s.backend.suspect
	var name strings.Builder
	for _, part := range setting.Name {
		text, ok := part.Text, true
		if part.Param != 0 {
			text, _, ok = args.at(part.Param)
		}
		name.WriteString(text)
		if !ok {
			u.flags |= sqlscan.SetsUnknown
			return
		}
	}
	if known, ok := s.settingName(name.String()); !ok || len(u.names) == maxSuspects {
		u.flags |= sqlscan.SetsUnknown
	} else if !slices.Contains(u.names, known) {
		u.names = append(u.names, known)
	}
}

func (s *Session) addCandidate(text string) {
	u := &s.backend.suspect
	name, ok := s.settingName(text)
	if ok && isCustom(name) && len(u.candidates) < maxSuspects && !slices.Contains(u.candidates, name) {
		u.candidates = append(u.candidates, name)
	}
}

// suspectReported takes the changes that the server has reported, which a function can make unseen.
func (s *Session) suspectReported() {
	b := s.backend
	for reportedName := range b.reported.Changes(b.settled) {
		name := strings.ToLower(reportedName)
		if name == "is_superuser" {
			name = role
		} else if readOnly(name) {
			continue
		}
		if !slices.Contains(b.suspect.names, name) {
			b.suspect.names = append(b.suspect.names, name)
		}
	}
	b.settled = b.reported
}

// blame keeps a statement's first words. It stops at a string, which may be a secret.
func (u *suspicion) blame(text []byte) {
	const maxRead, maxKept = 400, 60
	words := string(text[:min(len(text), maxRead)])
	if end := strings.IndexAny(words, "'$\x00"); end >= 0 {
		words = words[:end]
	}
	words = strings.Join(strings.Fields(words), " ")
	u.cause = strings.ToValidUTF8(words[:min(len(words), maxKept)], "")
}

func isCustom(name string) bool { return strings.Contains(name, ".") }

func isWordRune(r rune) bool {
	return r == '_' || r == '$' || r >= utf8.RuneSelf || r >= '0' && r <= '9' || r|0x20 >= 'a' && r|0x20 <= 'z'
}
