package connstate

import (
	"slices"
	"strings"
	"unicode/utf8"

	"pooler/internal/sql/sqlscan"
)

const (
	// mayPin is what can leave something on the backend that cannot move.
	mayPin = sqlscan.Locks | sqlscan.Temporary | sqlscan.HoldsCursor | sqlscan.Loads | sqlscan.SetsUnknown |
		sqlscan.KeepsState | sqlscan.Dblink | sqlscan.SetsPrivileged
	// needsCatalog is what makes the end of the transaction check the catalog, however recent that is.
	needsCatalog = sqlscan.CallsUnknown | sqlscan.Defines
	// needsProbe is what makes the end of the transaction ask the server.
	needsProbe = mayPin | needsCatalog | sqlscan.Hides | sqlscan.Creates | sqlscan.SetsListed | sqlscan.Listens | sqlscan.Prepares

	maxSettingName = 256
	maxSuspects    = 1024
)

// suspects is what the client's requests may have changed since the server was last asked.
type suspects struct {
	flags sqlscan.Flags
	// names has settings, in the server's encoding.
	names []string
	// candidates has what a computed setting name may have been.
	candidates []string
	// resets is set if a setting may be back at its default, and failed if a SET may have been refused.
	resets, failed bool
	// computedNameRan is set if a statement that computes a setting's name has succeeded.
	computedNameRan bool

	// reached has the database's code that may have run, and unknown the calls that the catalog lacks.
	reached []*sqlscan.Reach
	unknown []string

	// unlistens has the channel of each marker, by number. An empty one means all channels.
	unlistens []string
	// prepares has the PREPARE commands whose outcome no command tag tells.
	prepares []sqlscan.Op
	// listStatements makes the server list its prepared statements.
	listStatements bool

	// statement has the first words of the statement that is likeliest to need a pin.
	statement       string
	statementMayPin bool
}

func (s *suspects) any() bool { return s.flags&needsProbe != 0 || len(s.names) > 0 }

func (s *suspects) addName(name string) {
	if !slices.Contains(s.names, name) {
		s.names = append(s.names, name)
	}
}

func appendNew[T comparable](list, more []T) []T {
	for _, item := range more {
		if len(list) < maxSuspects && !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// Suspect notes what a request that is being sent may change. It returns the flags of the request and of the statements
// that it executes, and whether the caller should give its text to KeepStatement.
func (b *Backend) Suspect(e sqlscan.Effects, args Arguments) (flags sqlscan.Flags, keep bool) {
	s, always := &b.suspects, b.asksEverything()
	b.usedTempBuffers = b.usedTempBuffers || e.Flags&sqlscan.Temporary != 0
	if !b.client.tracks {
		return 0, false
	}
	if !e.Any() {
		return 0, always && s.statement == ""
	}
	earlier := s.flags
	s.flags = 0
	b.suspectOne(e, args)
	b.statements.Client().Executed(e, func(inner sqlscan.Effects, values []sqlscan.Arg) {
		b.suspectOne(inner, Arguments{executed: values})
	})
	flags = s.flags
	s.flags |= earlier
	if flags&sqlscan.Notifies != 0 {
		b.notified |= byClient
	}
	if flags&sqlscan.SetsUnknown != 0 && flags&sqlscan.Runs != 0 {
		s.computedNameRan = true // It may commit, and then fail.
	}
	if flags&mayPin != 0 && !s.statementMayPin {
		s.statementMayPin = true
		return flags, true
	}
	return flags, s.statement == "" && (flags&needsProbe != 0 || always)
}

func (b *Backend) suspectOne(e sqlscan.Effects, args Arguments) {
	s, found := &b.suspects, e.Result()
	s.flags |= e.Flags
	for _, setting := range found.Settings {
		if setting.LocalParam == 0 || !args.isTrue(setting.LocalParam) {
			b.suspectSetting(setting, args)
		}
	}
	s.reached = appendNew(s.reached, found.Reached)
	s.unknown = appendNew(s.unknown, found.Unknown)
	for _, name := range found.Mentions {
		b.addCandidate(name)
	}
	for _, op := range found.Ops {
		s.resets = s.resets || op.Kind == sqlscan.OpReset && !op.Local
	}
	if s.flags&(sqlscan.SetsUnknown|sqlscan.Hides|sqlscan.CallsUnknown) == 0 {
		return
	}
	for n := 1; n <= maxSuspects; n++ {
		value, _, ok := args.at(n)
		if !ok && n > len(args.executed) {
			return
		}
		// The names may come in an array or a JSON document.
		for word := range strings.FieldsFuncSeq(value, func(r rune) bool { return !isNameRune(r) }) {
			b.addCandidate(word)
		}
	}
}

func (b *Backend) suspectSetting(setting sqlscan.Setting, args Arguments) {
	s := &b.suspects
	var text strings.Builder
	for _, part := range setting.Name {
		value, ok := part.Text, true
		if part.Param != 0 {
			value, _, ok = args.at(part.Param)
		}
		if !ok {
			s.flags |= sqlscan.SetsUnknown
			return
		}
		text.WriteString(value)
	}
	if name, ok := b.client.settingName(text.String()); ok && len(s.names) < maxSuspects {
		s.addName(name)
	} else {
		s.flags |= sqlscan.SetsUnknown
	}
}

func (b *Backend) addCandidate(text string) {
	s := &b.suspects
	name, ok := b.client.settingName(text)
	if ok && isCustom(name) && len(s.candidates) < maxSuspects && !slices.Contains(s.candidates, name) {
		s.candidates = append(s.candidates, name)
	}
}

// KeepStatement keeps a statement's first words, for SHOW PINS. It stops at a string, which may be a secret.
func (b *Backend) KeepStatement(text []byte) {
	const maxRead, maxKept = 400, 60
	words := string(text[:min(len(text), maxRead)])
	if end := strings.IndexAny(words, "'$\x00"); end >= 0 {
		words = words[:end]
	}
	words = strings.Join(strings.Fields(words), " ")
	b.suspects.statement = strings.ToValidUTF8(words[:min(len(words), maxKept)], "")
}

// SuspectNested notes that a block may prepare or deallocate statements, and reports whether this one does.
func (b *Backend) SuspectNested(e sqlscan.Effects) bool {
	const inBlock = sqlscan.Prepares | sqlscan.Runs
	if !b.client.tracks || e.Flags&inBlock != inBlock {
		return false
	}
	b.suspects.listStatements = true
	for _, op := range e.Ops() {
		if op.Kind == sqlscan.OpPrepare && op.Nested {
			b.suspects.prepares = append(b.suspects.prepares, op)
		}
	}
	return true
}

// Suspected returns the flags of the present transaction's requests.
func (b *Backend) Suspected() sqlscan.Flags { return b.suspects.flags }

// EndsWithSync reports whether the present transaction may end in a subscription or a new catalog.
func (b *Backend) EndsWithSync() bool {
	return b.suspects.flags&(sqlscan.Listens|needsCatalog) != 0
}

// ComputedNameRan notes the success of a statement that was sent while SetsUnknown was suspected.
func (b *Backend) ComputedNameRan() { b.suspects.computedNameRan = true }

// Failed notes that a request of the client's has failed.
func (b *Backend) Failed() { b.suspects.failed = true }

// EndUnsuspected follows a transaction that needs no sync.
func (b *Backend) EndUnsuspected() {
	b.suspects.flags, b.suspects.failed, b.suspects.reached = 0, false, nil
}

// settingName spells a name from the client as the server keeps it.
func (c *Client) settingName(text string) (string, bool) {
	name, ok := c.toServerEncoding(text)
	// PostgreSQL folds only ASCII, whatever the encoding.
	folded := []byte(name)
	for i, char := range folded {
		if char >= 'A' && char <= 'Z' {
			folded[i] = char | 0x20
		}
	}
	return string(folded), ok && len(name) <= maxSettingName && !strings.Contains(name, nul)
}

func isNameRune(r rune) bool {
	return r == '.' || r == '_' || r == '$' || r >= utf8.RuneSelf || r >= '0' && r <= '9' || r|0x20 >= 'a' && r|0x20 <= 'z'
}
